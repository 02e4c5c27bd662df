(* Replaces old cells again and again, so that far more are promoted than are ever alive. *)

let[@inline never] cell i = (i, i)

let () =
  let cells = Array.make 5000 (0, 0) in
  for i = 0 to 999_999 do
    cells.(i mod 5000) <- cell i
  done;
  Gc.compact ();
  Probe.fact "cell" "live" (8 * (Obj.reachable_words (Obj.repr cells) - 5001))
