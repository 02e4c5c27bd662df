(* Prints what a program can see of how it was started, copies a line, and exits as told. *)

let print_signal_masks () =
  let status = open_in "/proc/self/status" in
  let is_mask line =
    List.exists (fun prefix -> String.starts_with ~prefix line) [ "SigBlk"; "SigIgn"; "SigCgt" ]
  in
  try
    while true do
      let line = input_line status in
      if is_mask line then print_endline line
    done
  with End_of_file -> close_in status

let () =
  Gc.full_major ();
  Array.iter print_endline Sys.argv;
  Array.iter print_endline (Sys.readdir "/proc/self/fd");
  print_signal_masks ();
  print_endline (read_line ());
  prerr_endline "the program's own stderr";
  exit (int_of_string Sys.argv.(1))
