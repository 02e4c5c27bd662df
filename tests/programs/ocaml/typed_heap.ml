(* The hash table of big_heap.ml, with a given number of blocks, all of which have source types. *)
type node = { name : string; mutable link : node option }

let table : (int, node) Hashtbl.t = Hashtbl.create 1

let[@inline never] build entries =
  let nodes = Array.init entries (fun i -> { name = string_of_int i; link = None }) in
  Array.iteri (fun i node ->
      node.link <- Some nodes.(Random.int entries);
      Hashtbl.add table i node) nodes

let () =
  build (int_of_string Sys.argv.(1) / 4);
  Gc.full_major ();
  Probe.wait ()
