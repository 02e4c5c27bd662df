(* Threads, and then a forked child, each allocate cells of 24 bytes and keep a half. *)

let cells = 20_000
let[@inline never] in_thread i rest = i :: rest
let[@inline never] in_child i rest = i :: rest
let[@inline never] before_fork i rest = i :: rest

let build cons =
  let list = ref [] in
  for i = 1 to cells do
    let longer = cons i !list in
    if i mod 2 = 0 then list := longer;
    if i mod 1000 = 0 then Thread.yield ()
  done;
  !list

let () =
  let lists = Array.make 4 [] in
  let start i = Thread.create (fun () -> lists.(i) <- build in_thread) () in
  List.iter Thread.join (List.init 4 start);
  Probe.fact "list" "bytes" (8 * Obj.reachable_words (Obj.repr lists.(0)));
  let young = before_fork 1 [] in
  let own = match Unix.fork () with 0 -> build in_child | _ -> ignore (Unix.wait ()); [] in
  Gc.compact ();
  ignore (Probe.keep (lists, young, own))
