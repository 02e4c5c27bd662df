(* A server that handles made-up requests for a second, and leaks. *)

type session = { user : string; mutable history : string list }

let sessions : (int, session) Hashtbl.t = Hashtbl.create 16
let recent : string Queue.t = Queue.create ()

let session_of user =
  if not (Hashtbl.mem sessions user) then
    Hashtbl.add sessions user { user = Printf.sprintf "user%d" user; history = [] };
  Hashtbl.find sessions user

let handle i =
  let path = Printf.sprintf "/shop/item/%d" i and session = session_of (i mod 100) in
  session.history <- path :: session.history;
  Queue.add session.user recent;
  if Queue.length recent > 1000 then ignore (Queue.pop recent)

let () =
  for i = 1 to 100_000 do
    handle i;
    if i mod 1000 = 0 then Unix.sleepf 0.01
  done
