(* Collects below as many frames of [ping] and [pong] as its argument says. *)
let[@inline never] collect () = ignore (Sys.opaque_identity (ref 0)); Gc.minor (); 0

let[@inline never] rec ping depth = if depth = 1 then 1 + collect () else 1 + pong (depth - 1)
and[@inline never] pong depth = if depth = 1 then 1 + collect () else 1 + ping (depth - 1)

let[@inline never] outermost depth = 1 + ping depth

let () = ignore (Sys.opaque_identity (outermost (int_of_string Sys.argv.(1))))
