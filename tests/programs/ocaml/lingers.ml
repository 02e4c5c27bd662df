(* Does its collecting only after the test has let it go on. *)
let () =
  Probe.wait ();
  Gc.full_major ();
  Probe.report_counts "total"
