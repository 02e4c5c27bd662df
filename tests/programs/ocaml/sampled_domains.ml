(* Domains hand young cells to each other, so that one domain promotes another's blocks. *)

let domains = 3
let cells = 10_000
let shared = Atomic.make []
let[@inline never] shared_cell i rest = i :: rest
let[@inline never] dropped i = (i, i, i)

let rec push i =
  let rest = Atomic.get shared in
  if not (Atomic.compare_and_set shared rest (shared_cell i rest)) then push i

let work () =
  let old = Array.make cells (0, 0, 0) in
  for i = 0 to cells - 1 do
    push i;
    old.(i) <- dropped i;
    if i = cells / 2 then Gc.compact ()
  done;
  Gc.minor ();
  ignore (Probe.keep old)

let () =
  for _ = 1 to 2 do
    List.iter Domain.join (List.init domains (fun _ -> Domain.spawn work))
  done;
  Gc.compact ();
  Gc.full_major ();
  Probe.fact "shared_cell" "live" (8 * Obj.reachable_words (Obj.repr (Atomic.get shared)));
  Probe.fact "dropped" "bytes" (2 * domains * cells * 8 * Obj.reachable_words (Obj.repr (dropped 0)))
