(* Keeps a table, waits, and then meets the fate that its argument names. *)
open Probe

let kept = Hashtbl.create 1
let hoard = ref []
let[@inline never] rec descend depth = 1 + descend (keep (depth + 1))

let[@inline never] churn () =
  for i = 1 to 1_000_000 do
    hoard := if i mod 50_000 = 0 then [] else ref i :: !hoard
  done

let () =
  for i = 1 to 5000 do Hashtbl.add kept i (string_of_int i) done;
  Gc.full_major ();
  fact "kept" "bytes" (8 * Obj.reachable_words (Obj.repr kept));
  wait ();
  match Sys.argv with
  | [| _; "collects" |] -> while true do churn (); Gc.compact () done
  | [| _; "exhausts_memory" |] -> while true do hoard := ref 0 :: !hoard done
  | [| _; "overflows_stack" |] -> exit (descend 0)
  | [| _; "drops" |] -> Hashtbl.reset kept; wait ()
  | _ -> ()
