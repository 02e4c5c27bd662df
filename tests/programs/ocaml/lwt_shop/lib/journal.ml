(* The second leak: nothing reads the clone, so it keeps every entry. *)
let (entries : string Lwt_stream.t), add = Lwt_stream.create ()
let replica = Lwt_stream.clone entries
let start () = Lwt.async (fun () -> Lwt_stream.iter ignore entries)
let write article = add (Some (article ^ String.make 300 'j'))
