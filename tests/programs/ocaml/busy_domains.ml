(* As many domains as its argument says build trees at once; then one compacts. *)

type tree = Leaf | Node of tree * tree

let rec build depth = if depth = 0 then Leaf else Node (build (depth - 1), build (depth - 1))

let work () =
  let forest = Array.make 8 Leaf in
  for i = 1 to 60 do forest.(i mod 8) <- build 16 done;
  forest

let () =
  let others = List.init (int_of_string Sys.argv.(1) - 1) (fun _ -> Domain.spawn work) in
  let own = work () in
  let forests = own :: List.map Domain.join others in
  Gc.compact ();
  ignore (Sys.opaque_identity forests);
  Probe.report_counts "total"
