(* Each global holds a list of a length of its own, in one of the ways that modules allow. *)
type line = { sku : string; quantity : int }
type status = Pending | Paid of float | Shipped of { carrier : string; lines : line list }
type order = { id : int; lines : line list; status : status }
type point = { x : float; y : float }
type wrapped = { inner : point } [@@unboxed]
type tree = [ `Leaf | `Node of tree * tree ]
type basket = { mutable orders : order array }
type any = Any : 'a -> any
type 'a tagged = Tagged : 'a * int -> 'a tagged
type unused = { a : int; b : string }
type flags = { is_set : bool; text : string }
type hidden = { secret : string }

external length : string -> int = "%string_length"

let strings count = ref (List.init count string_of_int)
let first = strings 101
let second = strings 102
let again = strings 103
let again = strings 104

exception Full

module Plain = struct
  let own = strings 105

  module Inner = struct
    let deep = strings 106
  end
end

module Sealed = struct
  let first = strings 107
  let second = strings 108
end

module Constrained : sig end = struct
  let hidden = strings 109
end

module Exact : sig val hidden : int val shown : int end = struct
  let hidden = 7
  let shown = 8
end

include struct
  let included = strings 110
end

open struct
  let opened = strings 111
end

class counter = object method count = 1 end

module Make (Key : Map.OrderedType) (Value : sig type t end) = struct
  module Map = Map.Make (Key)

  let log = strings 112
  let store : Value.t Map.t ref = ref Map.empty
  let add key value = store := Map.add key value !store
end

module Cache = Make (Int) (struct type t = order end)

(* The type of the keys has no name outside the functor's argument. *)
module Keys = Set.Make (struct type t = { key : int } let compare = compare end)

module Last = struct
  let last = strings 113
end

let basket = { orders = [||] }
let table : (int, wrapped) Hashtbl.t = Hashtbl.create 1
let trees : tree list ref = ref []
let delayed : line tagged Lazy.t list ref = ref []
let existential : any list ref = ref []
let forged : unused list ref = ref []
let forged_flags : flags list ref = ref []
let forged_letters : char array list ref = ref []
let keys = ref Keys.empty

let order id =
  let lines = List.init 3 (fun quantity -> { sku = string_of_int id; quantity }) in
  let status = if id mod 2 = 0 then Paid (float id) else Shipped { carrier = ""; lines } in
  { id; lines; status }

let fill count =
  basket.orders <- Array.append basket.orders (Array.init count order);
  for i = 1 to count do
    let id = Hashtbl.length table and text = string_of_int i in
    Cache.add id (order id);
    Hashtbl.add table id { inner = { x = float i; y = 0. } };
    trees := `Node (Sys.opaque_identity `Leaf, `Leaf) :: !trees;
    delayed := lazy (Tagged ({ sku = text; quantity = (new counter)#count }, i)) :: !delayed;
    ignore (Lazy.force (List.hd !delayed));
    existential := Any { secret = text } :: !existential;
    forged := Obj.magic (i, text, i) :: Obj.magic (text, i) :: !forged;
    forged_flags := Obj.magic (text, text) :: !forged_flags;
    forged_letters := Obj.magic (i, text) :: !forged_letters;
    keys := Keys.add (Obj.magic (ref id)) !keys
  done
