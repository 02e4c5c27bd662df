(* A module with globals, and the leak that the heap's tests plant. *)
open Probe

let table : (int, Obj.t) Hashtbl.t = Hashtbl.create 1
let index : Obj.t list ref = ref []
let callback : (unit -> unit) list ref = ref []
let weak : string list ref Weak.t = Weak.create 1

let size = Option.fold (Sys.getenv_opt "LEAK_SIZE") ~none:5_000 ~some:int_of_string
let grow leak = leak := List.rev_append (List.init size (Printf.sprintf "%40d")) !leak

(* Only its caller holds it: we keep a weak pointer. *)
let[@inline never] leak () =
  let leak = ref [] in
  grow leak;
  Weak.set weak 0 (Some leak);
  leak

let[@inline never] with_leak action = Option.iter action (Weak.get weak 0)

let report subject =
  Gc.set { (Gc.get ()) with max_overhead = 1_000_000 };
  Gc.full_major ();
  Gc.full_major ();
  with_leak (fun leak ->
      fact subject "address" (address leak);
      fact subject "bytes" (8 * Obj.reachable_words (Obj.repr leak)));
  let stat = Gc.stat () in
  fact subject "live_blocks" stat.live_blocks;
  fact subject "live_bytes" (8 * stat.live_words)

(* Waits with the leak as it is, and again when it has doubled. *)
let serve () =
  report "first";
  wait ();
  with_leak grow;
  report "second";
  wait ();
  exit 0
