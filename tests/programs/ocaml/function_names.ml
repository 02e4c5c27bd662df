(* Functions whose symbols have less than their full names. *)
open Probe

(* Reports the caller's name, as the runtime knows it. *)
let[@inline never] report () = report_stack (Printexc.get_callstack 2); flush stdout

module Inner = struct
  let[@inline never] make n =
    let[@inline never] nested x = report (); x + n in
    keep nested
end

module Make (N : sig val n : int end) = struct
  let[@inline never] in_functor x = report (); x + N.n
end

let[@inline never] of_functor n =
  let module M = (Make [@inlined never]) (struct let n = n end) in
  M.in_functor

let[@inline never] anonymous n = keep (fun x -> report (); x + n)

(* Two functions on one line, and two with one name. *)
let[@inline never] pair n =
  if n < 40 then keep (fun x -> report (); x + n) else keep (fun x -> report (); x * n)

let[@inline never] twice n =
  let[@inline never] same x = report (); x + n in
  if n < 60 then keep same else
    let[@inline never] same x = report (); x * n in keep same

let closures =
  List.concat [ List.init 10 Inner.make; List.init 20 of_functor; List.init 30 anonymous;
                List.init 90 pair; List.init 130 twice ]

let () =
  List.iter (fun n -> ignore (List.nth closures n 1)) [ 0; 10; 30; 60; 100; 150; 210 ];
  Gc.full_major (); wait (); ignore (keep closures)
