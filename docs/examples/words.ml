(* Counts the different words of a made-up text, far too slowly. *)

let rec split_into words text =
  match String.index_opt text ' ' with
  | None -> List.rev (text :: words)
  | Some i ->
      let word = String.sub text 0 i in
      let rest = String.sub text (i + 1) (String.length text - i - 1) in
      split_into (word :: words) rest

let[@inline never] split text = split_into [] text

let () =
  let text = String.concat " " (List.init 20_000 (fun i -> "word" ^ string_of_int (i mod 900))) in
  Printf.printf "%d different words\n" (List.length (List.sort_uniq compare (split text)))
