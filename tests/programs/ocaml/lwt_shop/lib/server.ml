open Lwt.Syntax

type t = { closed : unit Lwt.t; close : unit Lwt.u }

let create () =
  let closed, close = Lwt.wait () in
  { closed; close }

let until_closed server = server.closed

(* The third leak: each request leaves a callback on a promise that stays pending. *)
let[@inline never] answer server article =
  let receipt = Bytes.make 400 'r' in
  Lwt.on_success server.closed (fun () -> print_bytes receipt; print_newline ());
  Journal.write article;
  string_of_int (Prices.of_article article)

let rec converse server input output =
  let* request = Lwt_io.read_line_opt input in
  match request with
  | None -> Lwt.return_unit
  | Some article ->
      let* () = Lwt_io.write_line output (answer server article) in
      converse server input output

let listen server path =
  Lwt_io.establish_server_with_client_address (Unix.ADDR_UNIX path) (fun _ (input, output) ->
      converse server input output)
