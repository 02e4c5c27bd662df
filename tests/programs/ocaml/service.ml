(* A service to attach to, which checks its own results and system calls. Its argument says what it
   does between requests: "malloc", "threads" or "sleep". A request is a byte on stdin. *)
open Probe

let failures = ref 0
let is_ending = ref false
let check holds = if not holds then incr failures

let[@inline never] churn () =
  let cells = List.init 2000 (fun i -> (float i, Bigarray.(Array1.create char c_layout (2000 + i)))) in
  check (List.fold_left (fun sum (number, _) -> sum +. number) 0. cells = 1999000.)

let work () = while not !is_ending do churn (); Thread.yield () done

let[@inline never] serve () =
  let before = minor_collections () + major_collections () in
  for i = 1 to 100_000 do ignore (keep (i, i)) done;
  fact "serve" "collections" (minor_collections () + major_collections () - before)

let has_request mode =
  if mode <> "sleep" then churn ();
  match Unix.select [ Unix.stdin ] [] [] (if mode = "sleep" then -1. else 0.) with
  | ready, _, _ -> ready <> []
  | exception Unix.Unix_error _ -> check false; false

let serve_in_child () =
  if Unix.fork () = 0 then (serve (); fact "child" "pid" (Unix.getpid ()); exit 0);
  ignore (Unix.wait ())

let rec run mode =
  let request = Bytes.create 1 in
  announce ();
  while not (has_request mode) do () done;
  if Unix.read Unix.stdin request 0 1 = 1 then begin
    if Bytes.get request 0 = 'f' then serve_in_child () else serve ();
    run mode
  end

let () =
  let mode = Sys.argv.(1) in
  let threads = List.init (if mode = "threads" then 3 else 0) (fun _ -> Thread.create work ()) in
  run mode;
  is_ending := true;
  List.iter Thread.join threads;
  fact "total" "failures" !failures
