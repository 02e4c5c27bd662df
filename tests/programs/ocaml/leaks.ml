(* Plants a leak in the way that its argument names. *)
open Probe

let[@inline never] in_closure () =
  let leak = Store.leak () in
  let[@inline never] remember () = leak := [] in
  Store.callback := [ remember ]

(* The closure is reached only through a pointer into its middle. *)
let[@inline never] in_infix () =
  let leak = Store.leak () in
  let rec first n = if n > 0 then second () else leak := [] and second () = first (keep 0) in
  Store.callback := [ second ]

let[@inline never] in_lazy () =
  let leak = Store.leak () in
  Store.index := [ Obj.repr (lazy (List.length !leak)) ]

let ready = Semaphore.Counting.make 0

let[@inline never] worker () =
  let leak = Store.leak () in
  fact "holder" "thread" (thread_id ());
  Semaphore.Counting.release ready;
  fact "holder" "line" __LINE__; Thread.delay 1000.;
  ignore (keep leak)

let[@inline never] in_thread () =
  ignore (Thread.create worker ());
  Semaphore.Counting.acquire ready;
  Thread.delay 0.01

let[@inline never] in_c_frame () = hold_while (Store.leak ()) Store.serve; keep ()

let[@inline never] in_finaliser () =
  let leak = Store.leak () in
  let[@inline never] clean_up _ = leak := [] in
  Gc.finalise clean_up Store.index

let[@inline never] in_two () =
  let leak = Obj.repr (Store.leak ()) in
  Hashtbl.add Store.table 0 leak;
  Store.index := [ leak ]

let[@inline never] use_twice leak =
  let[@inline never] use leak = Store.serve (); ignore (keep leak) in
  Hashtbl.add Store.table 0 (Obj.repr leak);
  use leak;
  ignore (keep leak)

let[@inline never] in_profile () =
  let leak = Store.leak () in
  let tracker = { Gc.Memprof.null_tracker with alloc_major = (fun _ -> Some leak) } in
  ignore (Gc.Memprof.start ~sampling_rate:1e-9 tracker)

let[@inline never] plant = function
  | "table" -> Hashtbl.add Store.table 0 (Obj.repr (Store.leak ()))
  | "closure" -> in_closure ()
  | "infix" -> in_infix ()
  | "lazy" -> in_lazy ()
  | "thread" -> in_thread ()
  | "c_root" -> hold_in_c (Store.leak ())
  | "c_frame" -> in_c_frame ()
  | "callback" -> Callback.register "on_request" (Store.leak ())
  | "finaliser" -> in_finaliser ()
  | "two" -> in_two ()
  | "in_use" -> use_twice (Store.leak ())
  | "memprof" -> in_profile ()
  | "hook" -> hold_by_hook (Store.leak ())
  | _ -> exit 2

let () = plant Sys.argv.(1); Store.serve ()
