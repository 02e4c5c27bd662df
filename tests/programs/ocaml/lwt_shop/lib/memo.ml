(* Remembers every result of a function, for ever. *)
module Make (F : sig
  type result

  val compute : string -> result
end) =
struct
  let results : (string, F.result) Hashtbl.t = Hashtbl.create 64

  let get key =
    if not (Hashtbl.mem results key) then Hashtbl.add results key (F.compute key);
    Hashtbl.find results key
end
