(* Counts the SIGUSR1s up to a SIGUSR2, and closes its output before it ends. *)
open Probe

let () =
  let signals = [ Sys.sigusr1; Sys.sigusr2 ] in
  ignore (Thread.sigmask SIG_BLOCK signals);
  announce ();
  let count = ref 0 in
  while Thread.wait_signal signals = Sys.sigusr1 do
    incr count;
    announce ()
  done;
  fact "signals" "count" !count;
  close_out stdout;
  ignore (read_line ())
