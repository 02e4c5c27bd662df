(* Makes as many minor collections as its argument says, slowly enough for `record` to keep up. *)
let () =
  for _ = 1 to int_of_string Sys.argv.(1) do
    let sum = ref 0 in
    for i = 1 to 5000 do sum := !sum + Sys.opaque_identity i done;
    ignore (Sys.opaque_identity (ref !sum));
    Gc.minor ()
  done
