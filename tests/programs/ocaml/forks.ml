(* Collects before a fork, and then in both processes. *)
open Probe

let before () =
  for i = 1 to 200_000 do ignore (keep (i, i)) done; __LINE__

let child () =
  for i = 1 to 300_000 do ignore (keep (i, i)) done; __LINE__

let after () =
  for i = 1 to 400_000 do ignore (keep (i, i)) done; __LINE__

let () =
  measure "before" before;
  match Unix.fork () with
  | 0 -> measure "child" child; Unix._exit 0
  | pid -> ignore (Unix.waitpid [] pid); measure "after" after; wait ()
