(* Collects at the bottom of a direct recursion, and of a mutual one. *)
open Probe

let collect () = ignore (keep (ref 0)); Gc.minor (); 0

let rec direct depth = if depth = 0 then 1 + collect () else 1 + direct (depth - 1)

let rec ping depth = if depth = 0 then 1 + collect () else 1 + pong (depth - 1)
and pong depth = 1 + ping depth

let[@inline never] outer () = 1 + direct 50

let () =
  ignore (keep (outer ()));
  ignore (keep (ping 500))
