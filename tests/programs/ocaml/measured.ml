(* Calls each function once, between two readings of its own counters. *)
open Probe

let kept = ref []

let[@inline never] small () = ignore (keep (ref 0))
let[@inline never] churn count = for i = 1 to count do kept := i :: !kept done
let[@inline never] grows () = churn 60_000; ignore (keep (Bytes.create 3_000_000))
let[@inline never] compacts () = kept := []; small (); Gc.compact ()
let[@inline never] raises () = churn 10; failwith "no"
let[@inline never] raises_in_c () = churn 10; ignore (int_of_string (keep "no"))
let[@inline never] jumps () = churn 20; raise_notrace Exit
let[@inline never] catches () = (try jumps () with Exit -> ()); churn 30

let[@inline never] rec recurses depth = if depth = 0 then [] else depth :: recurses (depth - 1)

let[@inline never] rec ping count = if count > 0 then (small (); pong (count - 1))
and[@inline never] pong count = small (); ping count

(* OCaml 5 moves the stack to make room for this. *)
let[@inline never] rec descend depth = if depth = 0 then 0 else 1 + descend (depth - 1)
let[@inline never] moves_stack () = small (); ignore (keep (descend 50_000))
let[@inline never] in_thread () = churn 40

(* It returns to List.iter, as all that it calls does. *)
let[@inline never] iterates list = List.iter (fun _ -> small ()) list; ignore (keep (ref 1))

let[@inline never] bytes_around subject work =
  let heap = heap_bytes () in
  let before = Gc.allocated_bytes () in
  let minor = minor_collections () and major = major_collections () and compacted = compactions () in
  (try work () with Failure _ | Exit -> ());
  fact subject "minor" (minor_collections () - minor);
  fact subject "major" (major_collections () - major);
  fact subject "compactions" (compactions () - compacted);
  let bytes = int_of_float (Gc.allocated_bytes () -. before) in
  fact subject "heap_growth" (heap_bytes () - heap);
  bytes

let () =
  let asking = bytes_around "nothing" ignore in
  let measure subject work = fact subject "allocated_bytes" (bytes_around subject work - asking) in
  measure "Measured.grows" grows;
  measure "Measured.compacts" compacts;
  measure "Measured.raises" raises;
  measure "Measured.raises_in_c" raises_in_c;
  measure "Measured.catches" catches;
  measure "Measured.recurses" (fun () -> ignore (keep (recurses 5)));
  measure "Measured.ping" (fun () -> ping 4);
  measure "Measured.moves_stack" moves_stack;
  let lists = [ List.init 300_000 Fun.id ] in
  measure "Measured.iterates" (fun () -> List.iter iterates lists);
  measure "caml_floatarray_create" (fun () -> ignore (keep (Array.Floatarray.create 77)));
  Thread.join (Thread.create (measure "Measured.in_thread") in_thread)
