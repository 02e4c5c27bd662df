(* Two threads allocate by turns, and then block while the main thread waits. *)
open Probe

let gate = Mutex.create ()
let finished = Semaphore.Counting.make 0

let[@inline never] block () =
  Semaphore.Counting.release finished;
  Mutex.lock gate;
  Mutex.unlock gate

let left () =
  fact "left" "thread" (thread_id ());
  for i = 1 to 500_000 do ignore (keep (i, i)); if i mod 50_000 = 0 then Thread.yield () done;
  block (); keep ()

let right () =
  fact "right" "thread" (thread_id ());
  for i = 1 to 500_000 do ignore (keep (ref i)); if i mod 50_000 = 0 then Thread.yield () done;
  block (); keep ()

let () =
  Mutex.lock gate;
  let threads = List.map (fun work -> Thread.create work ()) [ left; right ] in
  List.iter (fun _ -> Semaphore.Counting.acquire finished) threads;
  wait ();
  Mutex.unlock gate;
  List.iter Thread.join threads
