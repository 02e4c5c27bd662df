(* The program's closures wait in a queue that only a chain of library closures leads to. *)
open Probe

let[@inline never] waiting n =
  let scratch = Bytes.make 300 'x' in
  let[@inline never] on_shutdown () = Bytes.length scratch + n in
  keep on_shutdown

(* Two different functions with one name. *)
let[@inline never] adder n = let[@inline never] namesake x = x + n in keep namesake
let[@inline never] scaler n = let[@inline never] namesake x = x * n in keep namesake
let namesakes = List.init 20 adder @ List.init 30 scaler

let[@inline never] plant () =
  (* A root of the runtime is nearer to this string than the program's global is. *)
  let text = String.make 100 'b' in
  Store.index := [ Obj.repr text ];
  Callback.register "both" text;
  let queue = List.init 3000 waiting in
  let map later = (keep Lazy.map) Fun.id later in
  let later = lazy (List.rev queue) |> map |> (keep Lazy.map_val) Fun.id |> map |> map in
  Callback.register "queue" later

let () = plant (); Gc.full_major (); wait (); ignore (keep namesakes)
