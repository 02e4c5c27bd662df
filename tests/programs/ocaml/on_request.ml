(* Allocates on request. "k" keeps cells amid garbage, "d" drops them all, and "f" forks and goes on
   in the child. Each request ends with a compaction. *)
open Probe

type cells = End | Cell of cells * int * int * int * int

let kept = ref End

let[@inline never] keep_cells () =
  let before = Obj.reachable_words (Obj.repr !kept) in
  for i = 1 to 100_000 do kept := Cell (!kept, i, i, i, i) done;
  fact "keep" "bytes" (8 * (Obj.reachable_words (Obj.repr !kept) - before))

let[@inline never] make_garbage () = for i = 1 to 100_000 do ignore (keep (i, i)) done

let () =
  let request = Bytes.create 1 in
  while announce (); Unix.read Unix.stdin request 0 1 = 1 do
    Gc.minor (); (* sampling starts with a minor collection *)
    (match Bytes.get request 0 with
     | 'k' -> keep_cells ()
     | 'd' -> kept := End
     | 'f' -> if Unix.fork () <> 0 then (ignore (Unix.wait ()); exit 0)
     | _ -> ());
    make_garbage ();
    Gc.compact ()
  done
