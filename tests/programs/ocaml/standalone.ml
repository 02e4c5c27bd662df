(* Waits and collects on its own, so that any compiler and linker can build it. *)
let () =
  let pid = Scanf.bscanf (Scanf.Scanning.open_in "/proc/self/stat") "%d" (fun pid -> pid) in
  Printf.printf "ready %d\n%!" pid;
  (try ignore (read_line ()) with End_of_file -> ());
  Gc.compact ();
  print_endline "finished"
