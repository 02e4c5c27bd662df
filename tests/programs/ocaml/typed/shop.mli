(* Hides most of the module, and exports the rest in another order. *)
type basket

val fill : int -> unit
val basket : basket
val length : string -> int

module Sealed : sig
  val second : string list ref
end

module Exact : sig
  val shown : int
end
