(* Each function triggers collections from one known line. *)
open Probe

let live = ref []
let text = String.make 200 'x'

let pairs () =
  for i = 1 to 1_000_000 do ignore (keep (i, i)) done; __LINE__

let substrings () =
  for _ = 1 to 200_000 do ignore (keep (String.sub text 0 100)) done; __LINE__

let hoard () =
  for i = 1 to 400_000 do live := i :: !live done; __LINE__

let minor () =
  for i = 1 to 7 do ignore (keep (ref i)); Gc.minor () done; __LINE__

let full_major () =
  ignore (keep (ref 0)); Gc.full_major (); __LINE__

let compact () =
  ignore (keep (ref 0)); Gc.compact (); __LINE__

let () =
  Gc.minor ();
  measure "pairs" pairs;
  measure "substrings" substrings;
  measure "hoard" hoard;
  measure "minor" minor;
  measure "full_major" full_major;
  measure "compact" compact;
  report_counts "total";
  wait ()
