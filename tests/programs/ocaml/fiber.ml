(* Collects and waits inside a fiber that has been suspended and resumed. *)
open Probe

type _ Effect.t += Yield : unit Effect.t

let[@inline never] leaf () =
  report_stack (Printexc.get_callstack 100); Gc.minor (); wait (); keep 1

let[@inline never] task () =
  Effect.perform Yield;
  1 + leaf ()

let[@inline never] schedule () =
  let effc : type a. a Effect.t -> ((a, int) Effect.Deep.continuation -> int) option = function
    | Yield -> Some (fun continuation -> 1 + Effect.Deep.continue continuation ())
    | _ -> None
  in
  keep (Effect.Deep.try_with task () { effc })

let () = ignore (1 + schedule ())
