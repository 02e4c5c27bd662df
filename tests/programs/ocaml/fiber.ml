(* Collects and waits inside a fiber that has been suspended and resumed. *)
open Probe

type _ Effect.t += Yield : unit Effect.t

let[@inline never] leaf () =
  report_stack (Printexc.get_callstack 100); Gc.minor (); wait (); keep 1

let[@inline never] task () =
  Effect.perform Yield;
  1 + leaf ()

let[@inline never] schedule () =
  match task () with
  | result -> result
  | effect Yield, continuation -> 1 + Effect.Deep.continue continuation ()

let () = ignore (1 + schedule ())
