(* Reports its counters, then stays where its argument says. *)
open Probe

let live = ref []

let report () =
  let stat = Gc.quick_stat () in
  let _, promoted_words, major_words = Gc.counters () in
  fact "counters" "minor_collections" stat.minor_collections;
  fact "counters" "major_collections" stat.major_collections;
  fact "counters" "forced_major_collections" stat.forced_major_collections;
  fact "counters" "compactions" stat.compactions;
  fact "counters" "promoted_words" (int_of_float promoted_words);
  fact "counters" "major_words" (int_of_float major_words);
  fact "counters" "heap_words" stat.heap_words;
  let settings = Gc.get () in
  fact "settings" "minor_heap_size" settings.minor_heap_size;
  fact "settings" "space_overhead" settings.space_overhead

(* Native code counts these 2,000 words in a register alone, until it next enters the runtime. *)
let allocate_unseen () =
  fact "counters" "minor_words" (minor_words () + 2000);
  for i = 1 to 1000 do ignore (keep (ref i)) done

let () =
  Gc.set { (Gc.get ()) with space_overhead = 93 };
  for i = 1 to 200_000 do live := i :: !live done;
  Gc.compact ();
  for i = 1 to 20_000 do live := i :: !live done;
  (* OCaml 5 brings quick_stat's figures up to date at minor collections only. *)
  Gc.minor ();
  Gc.minor ();
  report ();
  let place = Sys.argv.(1) in
  allocate_unseen ();
  match place with
  | "ocaml" -> announce (); while true do () done
  | "noalloc" -> wait_noalloc ()
  | _ -> wait ()
