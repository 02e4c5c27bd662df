(* Keeps custom blocks that own trees in C, beside a larger table in the heap. *)
open Probe

let table = Array.init 50_000 string_of_int
let trees = ref []

let () =
  trees := List.init 20 (fun _ -> c_tree 12);
  Gc.full_major ();
  let before = malloc_used () in
  wait ();
  trees := [];
  Gc.full_major ();
  fact "trees" "bytes" (before - malloc_used ());
  wait ();
  ignore (keep table)
