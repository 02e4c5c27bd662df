(* Keeps a table of constant size, whose entries it replaces as fast as it can, among much garbage. *)
open Probe

let entries = 5000
let entry i = Obj.repr (List.init 4 (fun k -> Printf.sprintf "%20d" (i + k)))

let[@inline never] churn () =
  for i = 0 to max_int do
    Hashtbl.replace Store.table (i mod entries) (entry i);
    ignore (keep (Array.make (i mod 400) (ref i)));
    if i mod 100_000 = 99_999 then Gc.compact ()
  done

let () =
  for i = 0 to entries - 1 do Hashtbl.replace Store.table i (entry i) done;
  fact "table" "bytes" (8 * Obj.reachable_words (Obj.repr Store.table));
  fact "entry" "bytes" (8 * Obj.reachable_words (entry 0));
  announce ();
  churn ()
