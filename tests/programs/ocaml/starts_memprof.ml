(* Starts Gc.Memprof with a sample for each word, after some allocations of its own. *)

let[@inline never] before i = Probe.keep (i, i)
let[@inline never] after i = Probe.keep (i, i)
let words = ref 0

let count (allocation : Gc.Memprof.allocation) =
  words := !words + allocation.n_samples;
  None

let () =
  let kept = Array.init 1000 before in
  ignore (Gc.Memprof.start ~sampling_rate:1. { Gc.Memprof.null_tracker with alloc_minor = count });
  for i = 1 to 50_000 do
    ignore (after i)
  done;
  Gc.Memprof.stop ();
  Probe.fact "memprof" "words" !words;
  ignore (after 0);
  Array.fill kept 0 500 (0, 0);
  Gc.compact ();
  ignore (Probe.keep kept)
