(* Collects as often as it can, so that a signal is likely to find it in the recorder. *)
open Probe

let[@inline never] collect () = ignore (keep (ref 0)); Gc.minor (); keep ()

let () =
  for _ = 1 to 1000 do collect () done;
  announce ();
  while true do collect () done
