(* Collects and waits under a stack with a library function, a closure and an inlined call. *)
open Probe

let[@inline never] leaf () =
  report_stack (Printexc.get_callstack 100); Gc.minor (); wait (); keep 1

let[@inline always] inlined () = 1 + leaf ()

module Inner = struct
  let[@inline never] each items = List.iter (fun _ -> ignore (1 + inlined ())) items; keep 1
end

let () = ignore (1 + Inner.each [ () ])
