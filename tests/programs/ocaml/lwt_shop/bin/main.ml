(* A server of price quotes with three leaks, in Prices, Journal and Server. Its argument is the
   path of its socket. It says "ready PID" once it listens, and again for each byte on stdin. *)
open Lwt.Syntax

let rec announce () =
  Printf.printf "ready %d\n%!" (Unix.getpid ());
  let* byte = Lwt_io.read_char_opt Lwt_io.stdin in
  if byte = None then exit 0 else announce ()

let () =
  let server = Shop.Server.create () in
  Shop.Journal.start ();
  ignore (Lwt_main.run (Shop.Server.listen server Sys.argv.(1)));
  Lwt.async announce;
  Lwt_main.run (Shop.Server.until_closed server)
