(* Holds blocks of many shapes and sizes, and reports Gc.stat after a full major collection. *)
open Probe

let shapes i =
  let rec even n = n = i || odd (n - 1) and odd n = n <> i && even (n - 1) in
  (string_of_int i, float i, Array.make (i mod 300) 0.5, Int64.of_int i, lazy (i + 1), odd)

let live = ref (List.init 5000 shapes)
let large = (Bytes.create 1_000_000, Array.make 100_000 0, (Weak.create 10 : int Weak.t))

let () =
  live := List.filteri (fun i _ -> i mod 3 = 0) !live;
  Gc.full_major ();
  let stat = Gc.stat () in
  fact "heap" "live_blocks" stat.live_blocks;
  fact "heap" "live_words" stat.live_words;
  let young = List.init 100 string_of_int in
  fact "heap" "young_words" (minor_words () - int_of_float stat.minor_words);
  wait ();
  ignore (keep (live, large, young))
