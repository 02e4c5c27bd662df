(* Holds values of many shapes, and reports their addresses. *)
open Probe

type shape = Circle of float | Box of int * int

let[@inline never] adder n = keep (fun x -> x + n)

let make () =
  let n = keep 1 in
  let rec cycle = n :: 2 :: cycle in
  let rec nest depth = if depth = 0 then Obj.repr 0 else Obj.repr (ref (nest (depth - 1))) in
  let rec lattice depth = if depth = 0 then Obj.repr 1 else Obj.repr (Array.make 9 (lattice (depth - 1))) in
  let rec lazies i = if i = 0 then Obj.repr 0 else (let next = lazies (i - 1) in Obj.repr (lazy (keep next, 1))) in
  [ ("tuple", Obj.repr (n, "a\"b\n\027", 2.5, Int64.of_int n));
    ("list", Obj.repr (List.init 3 succ));
    ("long", Obj.repr (List.init (10 * Store.size) Fun.id));
    ("variants", Obj.repr [ Circle (float n); Box (n, 2) ]);
    ("floats", Obj.repr (Array.make 2 0.1));
    ("text", Obj.repr (String.make 500 'x'));
    ("secret", Obj.repr (ref ("hunter" ^ string_of_int (n + 1))));
    ("cycle", Obj.repr cycle);
    ("deep", nest 100);
    ("lattice", lattice 50);
    ("lazies", lazies 10_000);
    ("closure", Obj.repr (adder 42)) ]

let[@inline never] plant () =
  let values = make () in
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Gc.full_major ();
  List.iter (fun (name, value) -> fact "address" name (address value); Hashtbl.add Store.table (Hashtbl.hash name) value) values;
  let rec last = function [ _ ] as cell -> cell | list -> last (List.tl list) in
  fact "address" "last" (address (last (Obj.obj (List.assoc "long" values))));
  let garbage = Bytes.create 100_000 in
  fact "address" "garbage" (address garbage)

let () = plant (); wait ()
