(* Large allocations leave work that the next safe point does, in a function that is innocent. *)
open Probe

let[@inline never] large () = ignore (keep (Bytes.create 1_000_000))
let[@inline never] innocent () = for i = 1 to 3 do ignore (keep (ref i)) done

let () =
  for _ = 1 to 200 do large (); innocent () done;
  for i = 1 to 5 do
    ignore (keep (ref i));
    Gc.set { (Gc.get ()) with minor_heap_size = 8192 * i }
  done
