(* Allocates in each way that the runtime has, keeps a part, and reports the runtime's own counts.
   The arguments are how often each site allocates, and optionally "wait". *)

let rounds = int_of_string Sys.argv.(1)
let marshalled size = Marshal.to_string (List.init size (fun i -> (i, string_of_int i))) []
let small_message = marshalled 3
let large_message = marshalled 100

(* Wraps a call that would otherwise be a tail call, and drop its caller's frame. *)
let[@inline never] returned value = Obj.repr value
let[@inline never] tuple i = Obj.repr (i, i, i)
let[@inline never] closure i = Obj.repr (Probe.keep (fun x -> x + i))
let[@inline never] from_c i = Obj.repr (Bytes.create (40 + (i land 8)))
let[@inline never] major i = Obj.repr (Array.make 300 i)
let[@inline never] unmarshal_small _ = returned (Marshal.from_string small_message 0)
let[@inline never] unmarshal_large _ = returned (Marshal.from_string large_message 0)
let external_size = 1000
let[@inline never] bigarray _ = returned Bigarray.(Array1.create char c_layout external_size)

let first_combined_line = __LINE__ + 2
let[@inline never] combined i =
  let two = (i, i) in
  let four = (two, i, i, i) in
  Obj.repr (four, i, i, i, i, i, i)

let counters () =
  Gc.minor ();
  let minor, promoted, major = Gc.counters () in
  (int_of_float (minor +. major -. promoted), int_of_float promoted)

let allocated = ref 0
let promoted = ref 0

let count_words work =
  let allocated_before, promoted_before = counters () in
  work ();
  let allocated_after, promoted_after = counters () in
  allocated := allocated_after - allocated_before;
  promoted := promoted_after - promoted_before

(* A third of the results die young, a third die old, and the rest stay. *)
let run (name, site) =
  let kept = Array.make rounds (Obj.repr 0) in
  let loop count () =
    for i = 0 to count - 1 do
      let result = site i in
      if i mod 3 > 0 then kept.(i) <- result
    done
  in
  count_words (loop 0);
  let own_allocated = !allocated and own_promoted = !promoted in
  count_words (loop rounds);
  Probe.fact name "bytes" (8 * (!allocated - own_allocated));
  Probe.fact name "promoted" (8 * (!promoted - own_promoted));
  (name, kept)

let thin_out (_, kept) = Array.iteri (fun i _ -> if i mod 3 = 1 then kept.(i) <- Obj.repr 0) kept

let report_live (name, kept) =
  Probe.fact name "live" (8 * (Obj.reachable_words (Obj.repr kept) - rounds - 1))

let () =
  let results =
    List.map run
      [ ("tuple", tuple); ("closure", closure); ("from_c", from_c); ("major", major);
        ("unmarshal_small", unmarshal_small); ("unmarshal_large", unmarshal_large);
        ("bigarray", bigarray); ("combined", combined) ]
  in
  List.iter thin_out results;
  Gc.compact ();
  (* Only samples that have followed their blocks survive another collection. *)
  Gc.full_major ();
  List.iter report_live results;
  Probe.fact "combined" "line" first_combined_line;
  Probe.fact "bigarray" "external" external_size;
  if Array.length Sys.argv > 2 then Probe.wait ();
  ignore (Probe.keep results)
