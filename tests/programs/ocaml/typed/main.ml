(* Says "ready PID" with 1,000 more of each thing in Shop, at first and for each line of input. *)
let () =
  while true do
    Shop.fill 1000;
    Gc.full_major ();
    Printf.printf "ready %d\n%!" (Unix.getpid ());
    try ignore (read_line ()) with End_of_file -> exit 0
  done
