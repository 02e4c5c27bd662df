(* How a test program tells its test what the runtime did, and waits for it.
   Lines on stdout are "fact SUBJECT NAME NUMBER", "frame FUNCTION FILE LINE" and "ready PID". *)

external fact : string -> string -> int -> unit = "probe_fact" [@@noalloc]

(* Gc.quick_stat's counts, without its allocation. *)
external minor_collections : unit -> int = "probe_minor_collections" [@@noalloc]
external major_collections : unit -> int = "probe_major_collections" [@@noalloc]
external compactions : unit -> int = "probe_compactions" [@@noalloc]

(* Gc.quick_stat's heap size, which in OCaml 5 is as old as the last collection. This is current. *)
external heap_bytes : unit -> int = "probe_heap_bytes" [@@noalloc]

(* The state of the calling domain, and the minor and promoted words that a state counts. *)
external domain_state : unit -> int = "probe_domain_state" [@@noalloc]
external state_minor_words : int -> int = "probe_state_minor_words" [@@noalloc]
external state_promoted_words : int -> int = "probe_state_promoted_words" [@@noalloc]

external now : unit -> int = "probe_now" [@@noalloc]
external cpu_time : unit -> int = "probe_cpu_time" [@@noalloc]
external thread_id : unit -> int = "probe_thread_id" [@@noalloc]

(* Says "ready". Being noalloc, it leaves the runtime's copy of the allocation pointer stale. *)
external announce : unit -> unit = "probe_announce" [@@noalloc]

(* These say "ready", and block until stdin has a byte or ends. *)
external wait : unit -> unit = "probe_wait"
external wait_noalloc : unit -> unit = "probe_wait_holding_runtime" [@@noalloc]
external epoll_stdin : unit -> int = "probe_epoll_stdin"

(* These make the program wait inside the collector. *)
external block_that_waits : unit -> Obj.t = "probe_block_that_waits"
external wait_in_major_slices : unit -> unit = "probe_wait_in_major_slices"

(* Asks for a major slice, as a stub with external memory does. *)
external adjust_gc_speed : unit -> unit = "probe_adjust_gc_speed" [@@noalloc]

(* Ends the program as a host written in C does, with caml_shutdown. *)
external shut_down : unit -> 'a = "probe_shut_down"

(* Registers a global root, and removes it while the roots are scanned if the runtime allows. *)
external add_and_remove_root : 'a -> unit = "probe_add_and_remove_root"

external set_minor_hook : chain:bool -> unit = "probe_set_minor_hook"
external hook_calls : unit -> int = "probe_hook_calls" [@@noalloc]

(* An identity that the compiler cannot see through, so that its argument is really allocated. *)
external keep : 'a -> 'a = "%opaque"

let report_counts subject =
  fact subject "minor" (minor_collections ());
  fact subject "major" (major_collections ());
  fact subject "compactions" (compactions ())

(* Reports what happened during [work], which returns the line of its allocation. *)
let measure subject work =
  let minor = minor_collections () and major = major_collections () in
  let compacted = compactions () and start = now () and start_cpu = cpu_time () in
  let line = work () in
  fact subject "cpu_ns" (cpu_time () - start_cpu);
  fact subject "ns" (now () - start);
  fact subject "line" line;
  fact subject "thread" (thread_id ());
  fact subject "minor" (minor_collections () - minor);
  fact subject "major" (major_collections () - major);
  fact subject "compactions" (compactions () - compacted)

(* This domain's minor words, with those that asking allocates in bytecode. *)
let minor_words () =
  let first = int_of_float (Gc.minor_words ()) in
  let second = int_of_float (Gc.minor_words ()) in
  second + (second - first)

let report_stack stack =
  let report slot =
    match (Printexc.Slot.name slot, Printexc.Slot.location slot) with
    | Some name, Some at -> Printf.printf "frame %s %s %d\n%!" name at.filename at.line_number
    | _ -> ()
  in
  Option.iter (Array.iter report) (Printexc.backtrace_slots stack)

(* A value's address; it stays valid while the value is in the major heap and that is not compacted. *)
external address : 'a -> int = "probe_address" [@@noalloc]

(* Writes a raw word at an index of a block, where -1 is its header. *)
external overwrite : 'a -> int -> int -> unit = "probe_overwrite" [@@noalloc]

(* These hold a value in a C variable: by registering it, and through caml_scan_roots_hook. *)
external hold_in_c : 'a -> unit = "probe_hold_in_c"
external hold_by_hook : 'a -> unit = "probe_hold_by_hook"

(* Holds its first argument in a C frame while it calls the second. *)
external hold_while : 'a -> (unit -> unit) -> unit = "probe_hold_while"

(* Holds a value in slot 0 or 1 of some static blocks, which the runtime knows as those of one module. *)
external hold_in_static_block : int -> 'a -> unit = "probe_hold_in_static_block"

(* A custom block that owns a binary tree from malloc, of this depth. *)
external c_tree : int -> Obj.t = "probe_c_tree"

(* The bytes that malloc has handed out. *)
external malloc_used : unit -> int = "probe_malloc_used" [@@noalloc]
