(* Maps a large part of a file, and never touches it. *)
let () =
  let file = Unix.openfile "data" [ O_RDWR; O_CREAT ] 0o600 in
  let data = Unix.map_file file ~pos:8192L Bigarray.char Bigarray.c_layout false [| 300_000_000 |] in
  Store.index := [ Obj.repr data ];
  Probe.wait ()
