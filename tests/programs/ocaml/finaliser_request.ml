(* A finaliser asks for a slice from a noalloc stub, after [returned] has called the runtime. *)
let[@inline never] returned size = ignore (Probe.keep (Array.make size 0)); size

let[@inline never] rec descend depth = if depth = 0 then returned 3 else 1 + descend (depth - 1)

let finalise _ = ignore (descend 5); Probe.adjust_gc_speed (); ignore (Probe.keep (ref 1))

let () =
  for round = 1 to 50 do
    Gc.finalise finalise (ref round);
    for item = 1 to 300_000 do ignore (Probe.keep (ref item)) done
  done
