(* Damages its own heap in the way that its argument names, as faulty C code would. *)
open Probe

let[@inline never] plant damage =
  let victim = Array.init 5 string_of_int in
  let freed = ref (Array.init 5 Fun.id) in
  Store.index := [ Obj.repr victim ];
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Gc.full_major ();
  let stale = address !freed in
  keep freed := [||];
  Gc.full_major ();
  fact "victim" "address" (address (if damage = "overrun" then Obj.repr victim.(0) else Obj.repr victim));
  match damage with
  | "header" -> overwrite victim (-1) 0x0dead_beef_0000
  | "dangling" -> overwrite victim 2 stale
  | "wild" -> overwrite victim 2 0x1234_5678_9ab0
  | _ -> overwrite victim.(0) 0 0x0141_4141_4141_4141

let[@inline never] in_minor_heap () =
  let victim = keep (ref (keep 0)) in
  fact "victim" "address" (address victim);
  overwrite victim (-1) 0x0dead_beef_0000;
  wait ();
  ignore (keep victim)

let () = if Sys.argv.(1) = "young" then in_minor_heap () else (plant Sys.argv.(1); wait ())
