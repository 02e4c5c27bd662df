(* Holds what a finished domain allocated: first in its orphaned pools, then after a full major. *)
open Probe

let cells = 100_000

let () =
  let live = Domain.join (Domain.spawn (fun () -> List.init cells float)) in
  fact "orphans" "floats" cells;
  wait ();
  let own_words = minor_words () in
  let stat = Gc.stat () in
  fact "heap" "live_blocks" stat.live_blocks;
  (* Gc.stat has emptied the minor heap, so its count lacks only what is there now. *)
  let young_words = minor_words () - own_words in
  fact "counters" "minor_words" (int_of_float stat.minor_words + young_words);
  fact "counters" "promoted_words" (int_of_float stat.promoted_words);
  fact "counters" "minor_collections" stat.minor_collections;
  fact "counters" "major_collections" stat.major_collections;
  wait ();
  ignore (keep live)
