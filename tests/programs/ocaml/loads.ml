(* Loads the plugin that its argument names. *)
let () =
  Gc.minor (); (* makes a debugger read the program's frame tables before the plugin adds one *)
  Dynlink.loadfile Sys.argv.(1);
  Store.report "loaded";
  Probe.wait ()
