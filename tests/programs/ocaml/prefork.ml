(* Waits, and then forks a child that collects. *)
open Probe

let collect () = ignore (keep (ref 0)); Gc.minor ()

let () =
  collect ();
  wait ();
  if Unix.fork () = 0 then collect () else ignore (Unix.wait ())
