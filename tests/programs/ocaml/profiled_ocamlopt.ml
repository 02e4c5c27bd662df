(* ocamlopt, linked with compiler-libs. If MEMPROF_INTERVAL gives the bytes between samples, it runs
   under Gc.Memprof, and prints the samples and the promoted samples of each innermost frame. *)

type site = { stack : Printexc.raw_backtrace; samples : int; mutable is_promoted : bool }

let sites = ref []

(* Stacks in the major heap would shift its collections, which costs or saves more time than the
   sampling takes. So unless they are to be printed, they fit the minor heap and are dropped. *)
let frames_to_print = Option.map int_of_string (Sys.getenv_opt "MEMPROF_FRAMES")
let prints_sites = frames_to_print <> None
let callstack_size = Option.value frames_to_print ~default:256
let no_stack = Printexc.get_callstack 0

let track (allocation : Gc.Memprof.allocation) =
  let stack = if prints_sites then allocation.callstack else no_stack in
  let site = { stack; samples = allocation.n_samples; is_promoted = false } in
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
  let tracker = { Gc.Memprof.null_tracker with alloc_minor = track; alloc_major = track; promote } in
  ignore (Gc.Memprof.start ~sampling_rate:(8. /. float_of_string interval) ~callstack_size tracker)

let () =
  Option.iter start (Sys.getenv_opt "MEMPROF_INTERVAL");
  let status = Optmaindriver.main Sys.argv Format.err_formatter in
  if !sites <> [] then Gc.Memprof.stop ();
  if prints_sites then List.iter print !sites;
  exit status
