(* Holds two lists as a module that flambda compiled would. *)
open Probe

let[@inline never] plant name slot count =
  let list = List.init count string_of_int in
  Gc.minor ();
  hold_in_static_block slot list;
  fact name "bytes" (8 * Obj.reachable_words (Obj.repr list))

let () = plant "larger" 0 9000; plant "smaller" 1 7000; Gc.full_major (); wait ()
