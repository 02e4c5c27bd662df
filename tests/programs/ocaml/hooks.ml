(* Sets a C hook of its own, which chains to the one before it or not; a finaliser; an alarm. *)
open Probe

let finalised = ref 0
let alarms = ref 0

let allocate () =
  for i = 1 to 500_000 do ignore (keep (i, i)) done; __LINE__

let () =
  Gc.minor ();
  set_minor_hook ~chain:(Sys.argv.(1) = "chain");
  ignore (Gc.create_alarm (fun () -> incr alarms));
  for i = 1 to 100 do Gc.finalise (fun _ -> incr finalised) (ref i) done;
  measure "allocate" allocate;
  Gc.full_major ();
  fact "calls" "hook" (hook_calls ());
  fact "calls" "finaliser" !finalised;
  fact "calls" "alarm" !alarms;
  report_counts "total"
