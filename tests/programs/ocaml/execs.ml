(* Collects, and then becomes the program in its arguments. *)
open Probe

let before () =
  for i = 1 to 200_000 do ignore (keep (i, i)) done; __LINE__

let () =
  measure "before" before;
  Unix.execv Sys.argv.(1) (Array.sub Sys.argv 1 (Array.length Sys.argv - 1))
