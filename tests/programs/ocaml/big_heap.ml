(* Builds a heap of a given number of blocks: a hash table with random cross links, or one list. *)
open Probe

type node = { name : string; mutable link : node option }

let build_table entries =
  let nodes = Array.init entries (fun i -> { name = string_of_int i; link = None }) in
  Array.iteri (fun i node ->
      node.link <- Some nodes.(Random.int entries);
      Hashtbl.add Store.table i (Obj.repr node)) nodes;
  Obj.repr Store.table

let build_list cells =
  for i = 1 to cells do Store.index := Obj.repr i :: !Store.index done;
  Obj.repr Store.index

let[@inline never] build () =
  let blocks = int_of_string Sys.argv.(2) in
  let root = if Sys.argv.(1) = "list" then build_list blocks else build_table (blocks / 4) in
  Gc.full_major ();
  fact "heap" "blocks" (Gc.stat ()).live_blocks;
  if Array.length Sys.argv > 3 then begin
    let start = now () in
    fact "heap" "bytes" (8 * Obj.reachable_words root);
    fact "heap" "reachable_words_ns" (now () - start)
  end

let () = build (); wait ()
