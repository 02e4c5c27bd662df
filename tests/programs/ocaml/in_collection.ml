(* Waits inside a collection of the kind that its argument names. *)
open Probe

let live = ref []

let[@inline never] fill_minor_heap () =
  fact "site" "line" __LINE__; for i = 1 to 1_000_000 do ignore (keep (i, i)) done

let[@inline never] grow_major_heap () =
  fact "site" "line" __LINE__; for i = 1 to 1_000_000 do live := i :: !live done

let[@inline never] compact () =
  fact "site" "line" __LINE__; Gc.compact (); keep ()

let () =
  Gc.full_major ();
  match Sys.argv.(1) with
  | "fill_minor_heap" -> ignore (keep (block_that_waits ())); fill_minor_heap (); exit 1
  | "grow_major_heap" -> wait_in_major_slices (); grow_major_heap (); exit 1
  | _ ->
      let old = keep (ref (block_that_waits ())) in
      Gc.minor ();
      keep old := Obj.repr 0;
      compact (); exit 1
