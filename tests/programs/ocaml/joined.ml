(* Holds what a finished domain allocated: first in its orphaned pools, then after a full major. *)
open Probe

let cells = 100_000

let () =
  let ended, live = Domain.join (Domain.spawn (fun () -> domain_state (), List.init cells float)) in
  fact "orphans" "floats" cells;
  wait ();
  let own_words = minor_words () in
  let stat = Gc.stat () in
  fact "heap" "live_blocks" stat.live_blocks;
  (* Gc.stat has emptied the minor heap, so its count lacks only what is there now. *)
  let young_words = minor_words () - own_words in
  (* Since 5.4, it also lacks the counts of an ended domain, which stay in that domain's state. *)
  fact "counters" "minor_words"
    (int_of_float stat.minor_words + young_words + state_minor_words ended);
  fact "counters" "promoted_words" (int_of_float stat.promoted_words + state_promoted_words ended);
  fact "counters" "minor_collections" stat.minor_collections;
  fact "counters" "major_collections" stat.major_collections;
  wait ();
  ignore (keep live)
