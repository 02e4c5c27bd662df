(* Waits with weak pointers and ephemerons of which some are still to be cleared, and again when the
   collector has done that. Each string's length tells what it is. *)
open Probe

module Table = Ephemeron.K1.Make (struct
  type t = int ref
  let equal = ( == )
  let hash key = !key
end)

let table = Table.create 16
let weak = Weak.create 1

let[@inline never] plant () =
  let live = ref 1 and chained = ref 2 and dead = ref 3 and cyclic = ref 4 in
  Table.add table chained (chained, Bytes.create 10_000);
  Table.add table live (chained, Bytes.create 20_000);
  Table.add table dead (live, Bytes.create 30_000);
  Table.add table cyclic (cyclic, Bytes.create 40_000);
  let weakly_held = Bytes.create 50_000 in
  Weak.set weak 0 (Some weakly_held);
  Store.index := [ Obj.repr live ];
  Gc.full_major ();
  ignore (keep (dead, cyclic, weakly_held))

let () =
  plant ();
  wait ();
  Store.report "collected";
  wait ();
  ignore (keep (table, weak))
