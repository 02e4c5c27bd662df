(* Holds a whole Bigarray, and a small slice of one that is gone. *)
open Probe
open Bigarray

let[@inline never] plant () =
  let whole = Array2.create float64 c_layout 1000 1000 in
  Hashtbl.add Store.table 0 (Obj.repr whole);
  Hashtbl.add Store.table 1 (Obj.repr (Array2.slice_left whole 3));
  Store.index := [ Obj.repr (Array1.sub (Array1.create char c_layout 3_000_000) 0 10) ];
  Gc.minor ();
  fact "whole" "bytes" (Array2.size_in_bytes whole)

let () = plant (); Store.serve ()
