(* Bigarrays ask for collections, which the runtime puts off to an innocent allocation. *)
open Probe

let[@inline never] buffer size =
  let made = Bigarray.(Array1.create char c_layout size) in
  made.{0} <- 'x';
  made

let[@inline never] innocent i = keep [ i; i + 1 ]

let () =
  List.iter
    (fun size ->
      for i = 1 to 3000 do
        ignore (keep (buffer size));
        ignore (keep (innocent i))
      done)
    [ 4000; 200_000 ]
