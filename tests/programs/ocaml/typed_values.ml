(* Holds values whose source types are known, and reports the addresses of some of their parts. *)
open Probe

module Int_map = Map.Make (Int)
module Int_table = Hashtbl.Make (struct include Int let hash _ = 0 end)

type status = Open | Closed | Paid of float
type order = { id : int; status : status }
type node = { mutable next : node option }
type endless = Endless of endless [@@unboxed]
type packed = Packed : 'a -> packed

module Order_set = Set.Make (struct type t = order let compare = compare end)

let order id = { id; status = Paid (keep 3.5) }
let ids = Seq.unfold (fun id -> if id < 100 then Some (id, id + 1) else None) 0
let pairs () = Seq.map (fun id -> (id, order id)) ids

let count = keep (-3)
let state = keep Closed
let constant = { id = 1; status = Open }
let last_order = order 7
let table = Hashtbl.of_seq (pairs ())
let colliding = Int_table.of_seq (pairs ())
let map = Int_map.of_seq (pairs ())
let set = Order_set.of_seq (Seq.map order ids)
let queue = Queue.of_seq (Seq.map order ids)
let list = List.init 100 order
let short = List.init 2 order
let array = Array.init 100 Fun.id
let atomic = Atomic.make (order 7)
let buffer = Buffer.create 1
let ring = { next = None }
let rec cycle = 1 :: 2 :: cycle
let nested = keep (Some (Some (Some (order 1))))
let latin1 = keep "caf\233"
let adder = let n = keep 42 in keep (fun x -> x + n)

(* Values that do not fit their types, or whose types say too little. *)
let forged : order * status option * status = (Obj.magic (keep 1, 2, 3), Some (Obj.magic (keep (-5))), Open)
let forged_fields : order = Obj.magic (keep "seven", 0)
let forged_table : (int, int) Hashtbl.t = Obj.magic (keep 1, "no array", 0, 0)
let endless : endless = Obj.magic (keep 1)
let packed = Packed (order 2)

let () =
  Buffer.add_string buffer (String.make 500 'x');
  ring.next <- Some ring;
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Gc.full_major ();
  List.iter (fun (name, order) -> fact "order" name (address order))
    [ ("last_order", last_order); ("table", Hashtbl.find table 7); ("colliding", Int_table.find colliding 7);
      ("map", Int_map.find 7 map); ("queue", List.nth (List.of_seq (Queue.to_seq queue)) 7);
      ("set", Order_set.find (order 7) set); ("list", List.nth list 7); ("short", List.nth short 1) ];
  let rec bytes block = if Obj.tag block = Obj.string_tag then block else bytes (Obj.field block 0) in
  fact "buffer" "bytes" (address (bytes (Obj.repr buffer)));
  wait ()

let not_yet = keep (Some 1)
