(* ocamlopt, linked with compiler-libs. If MEMPROF_INTERVAL gives the bytes between samples, it runs
   under Gc.Memprof, and prints the samples and the promoted samples of each innermost frame. *)

type site = { stack : Printexc.raw_backtrace; samples : int; mutable is_promoted : bool }

let sites = ref []

let track (allocation : Gc.Memprof.allocation) =
  let site = { stack = allocation.callstack; samples = allocation.n_samples; is_promoted = false } in
  sites := site :: !sites;
  Some site

let promote site =
  site.is_promoted <- true;
  Some site

let print site =
  let slots = Option.value (Printexc.backtrace_slots site.stack) ~default:[||] in
  match if slots = [||] then None else Printexc.Slot.location slots.(0) with
  | Some at ->
      Printf.printf "%s %d %d %d\n" at.filename at.line_number site.samples
        (if site.is_promoted then site.samples else 0)
  | None -> ()

let start interval =
  let callstack_size = Option.map int_of_string (Sys.getenv_opt "MEMPROF_FRAMES") in
  let tracker = { Gc.Memprof.null_tracker with alloc_minor = track; alloc_major = track; promote } in
  ignore (Gc.Memprof.start ~sampling_rate:(8. /. float_of_string interval) ?callstack_size tracker)

let () =
  Option.iter start (Sys.getenv_opt "MEMPROF_INTERVAL");
  let status = Optmaindriver.main Sys.argv Format.err_formatter in
  if !sites <> [] then Gc.Memprof.stop ();
  if Sys.getenv_opt "MEMPROF_FRAMES" <> None then List.iter print !sites;
  exit status
