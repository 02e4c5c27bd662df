(* Fills a heap of some MiB. Each time that it is asked, it reports the longest time for which it
   did not run. *)
open Probe

let rec longest_gap longest last =
  let asked, _, _ = Unix.select [ Unix.stdin ] [] [] 0.001 in
  let time = now () in
  let longest = max longest (time - last) in
  if asked = [] then longest_gap longest time else longest

let () =
  let live = List.init (int_of_string Sys.argv.(1) * 1024) (fun _ -> Bytes.make 1008 'x') in
  while true do
    announce ();
    fact "stop" "ns" (longest_gap 0 (now ()));
    ignore (input_char stdin)
  done;
  ignore (keep live)
