(* A loop whose period divides the minor heap, so that one function triggers every collection. *)

let kept = ref []
let[@inline never] small i = ignore (Probe.keep (i, i, i))
let[@inline never] large i = ignore (Probe.keep (i, i, i, i, i, i, i, i, i, i, i))
let[@inline never] leak i = kept := i :: !kept

let bytes_of work =
  let before = Probe.minor_words () in
  let start = Probe.minor_words () in
  work 1;
  8 * (Probe.minor_words () - start - (start - before))

let () =
  let rounds = int_of_string Sys.argv.(1) in
  Probe.fact "small" "bytes" (rounds * bytes_of small);
  Probe.fact "large" "bytes" (rounds * bytes_of large);
  Probe.fact "leak" "bytes" (rounds / 32 * bytes_of leak);
  for i = 2 to rounds do
    small i;
    large i;
    if i mod 32 = 0 then leak i
  done;
  Probe.report_counts "collections"
