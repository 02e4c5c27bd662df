(* Allocates garbage under 20 distinct frames, until it has made as many minor collections as its
   first argument says. Its second argument adds that many frames. Each collection is almost free, so
   what recording adds stands out. *)
open Probe

let[@inline never] f18 count =
  let stop = minor_collections () + count in
  while minor_collections () < stop do
    for i = 1 to 20 do ignore (keep (i, i, i, i, i, i, i, i, i, i, i, i, i, i, i)) done
  done;
  __LINE__

let[@inline never] f17 count = 1 + f18 count
let[@inline never] f16 count = 1 + f17 count
let[@inline never] f15 count = 1 + f16 count
let[@inline never] f14 count = 1 + f15 count
let[@inline never] f13 count = 1 + f14 count
let[@inline never] f12 count = 1 + f13 count
let[@inline never] f11 count = 1 + f12 count
let[@inline never] f10 count = 1 + f11 count
let[@inline never] f9 count = 1 + f10 count
let[@inline never] f8 count = 1 + f9 count
let[@inline never] f7 count = 1 + f8 count
let[@inline never] f6 count = 1 + f7 count
let[@inline never] f5 count = 1 + f6 count
let[@inline never] f4 count = 1 + f5 count
let[@inline never] f3 count = 1 + f4 count
let[@inline never] f2 count = 1 + f3 count
let[@inline never] f1 count = 1 + f2 count

let rec deeper frames count = if frames = 0 then f1 count else 1 + deeper (frames - 1) count

(* Probe.measure and this module's body are the other two frames. *)
let () = measure "loop" (fun () ->
    deeper (int_of_string Sys.argv.(2)) (int_of_string Sys.argv.(1)))
