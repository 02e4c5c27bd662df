(* Each function makes the minor collector run for a different reason. *)
open Probe

let table = Array.make 200_000 (ref 0)

let allocation () =
  for i = 1 to 200_000 do ignore (keep (ref i)) done; __LINE__

let explicit () =
  for i = 1 to 10 do ignore (keep (ref i)); Gc.minor () done; __LINE__

let external_memory () =
  for _ = 1 to 2000 do ignore Bigarray.(Array1.create char c_layout 4000) done; __LINE__

let mutation () =
  for round = 0 to 9 do
    let young = keep (ref round) in
    for i = 0 to 19_999 do table.((round * 20_000) + i) <- young done
  done;
  ignore (keep (ref 0)); __LINE__

let array () =
  for i = 1 to 10 do ignore (keep (Array.make 300 (ref i))) done; __LINE__

(* From an empty minor heap and no requests, so that no case inherits another's collection. *)
let afresh subject work =
  Gc.full_major ();
  measure subject work

let () =
  afresh "allocation" allocation;
  afresh "explicit" explicit;
  afresh "external_memory" external_memory;
  afresh "mutation" mutation;
  afresh "array" array
