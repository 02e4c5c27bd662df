(* Summarises a web server's log, with a few common GC mistakes. *)

type request = { path : string; status : int; bytes : int }

let fake_line i =
  Printf.sprintf "GET /shop/item/%d %d %d" (i * 7919 mod 3000)
    (if i mod 17 = 0 then 404 else 200)
    (i * 31 mod 50_000)

let parse line =
  match String.split_on_char ' ' line with
  | [ _; path; status; bytes ] ->
      { path; status = int_of_string status; bytes = int_of_string bytes }
  | _ -> failwith line

let add totals request =
  let earlier = Option.value (Hashtbl.find_opt totals request.path) ~default:[] in
  Hashtbl.replace totals request.path (request :: earlier)

let summarise (path, requests) =
  let served = List.filter (fun request -> request.status = 200) requests in
  let sizes = List.sort compare (List.map (fun request -> request.bytes) served) in
  Printf.sprintf "%s: median %d bytes\n" path (List.nth sizes (List.length sizes / 2))

(* Copies the whole report for each line that it adds. *)
let render lines =
  let report = ref "" in
  List.iter (fun line -> report := !report ^ line) lines;
  !report

let () =
  let totals = Hashtbl.create 16 in
  for i = 1 to 300_000 do
    add totals (parse (fake_line i))
  done;
  Gc.compact ();
  let lines = List.map summarise (List.of_seq (Hashtbl.to_seq totals)) in
  Printf.printf "The report has %d bytes.\n" (String.length (render lines))
