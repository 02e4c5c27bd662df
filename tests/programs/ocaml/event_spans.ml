(* Reads the Runtime_events file that process PID left in the current directory. Reports, for each
   domain, the union of its spans less its idle waits. *)
open Runtime_events

type domain = { mutable depth : int; mutable idle : int; mutable since : int; mutable total : int }

let domains = Array.init 128 (fun _ -> { depth = 0; idle = 0; since = 0; total = 0 })
let lost = ref 0

(* Since 5.4, this span adds a domain's attempts to stop the world, which are in no pause. *)
let is_request phase = runtime_phase_name phase = "empty_minor"

let step change index timestamp phase =
  let domain = domains.(index) and now = Int64.to_int (Timestamp.to_int64 timestamp) in
  if domain.depth > 0 && domain.idle = 0 then domain.total <- domain.total + now - domain.since;
  domain.since <- now;
  if phase = EV_DOMAIN_CONDITION_WAIT then domain.idle <- domain.idle + change
  else if not (is_request phase) then domain.depth <- domain.depth + change

let () =
  let cursor = create_cursor (Some (".", int_of_string Sys.argv.(1))) in
  let lost_events _ count = lost := !lost + count in
  let runtime_begin = step 1 and runtime_end = step (-1) in
  let callbacks = Callbacks.create ~runtime_begin ~runtime_end ~lost_events () in
  while read_poll cursor callbacks None > 0 do () done;
  Probe.fact "events" "lost" !lost;
  let report index { total; _ } = if total > 0 then Probe.fact "ns" (string_of_int index) total in
  Array.iteri report domains
