(* Plants a leak in a way that only OCaml 5 has. *)
open Probe

type _ Effect.t += Yield : unit Effect.t

let ready = Semaphore.Counting.make 0

let[@inline never] worker () =
  let leak = Store.leak () in
  fact "holder" "thread" (thread_id ());
  Semaphore.Counting.release ready;
  fact "holder" "line" __LINE__; Unix.sleep 1000;
  ignore (keep leak)

let[@inline never] task () =
  let leak = Store.leak () in
  fact "holder" "line" __LINE__; Effect.perform Yield;
  ignore (keep leak)

(* The fiber that holds the leak is the parent of the one that is suspended. *)
let[@inline never] outer_task () =
  let leak = Store.leak () in
  Effect.Deep.try_with Effect.perform Yield { effc = (fun _ -> None) };
  ignore (keep leak)

let[@inline never] suspend task =
  let park continuation = Store.index := [ Obj.repr continuation ] in
  Effect.Deep.try_with task () { effc = (fun _ -> Some park) }

let key = Domain.DLS.new_key (fun () -> ref [])

let[@inline never] plant = function
  | "domain" -> ignore (Domain.spawn worker); Semaphore.Counting.acquire ready; Unix.sleepf 0.01
  | "fiber" -> suspend task
  | "fibers" -> suspend outer_task
  | "local" -> Domain.DLS.set key (Store.leak ())
  | _ -> exit 2

let () = plant Sys.argv.(1); Store.serve ()
