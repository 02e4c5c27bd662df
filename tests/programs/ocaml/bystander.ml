(* One domain allocates. The other only spins, and so pauses for collections it did not cause. *)
open Probe

let started = Atomic.make false
let finished = Atomic.make false

let allocate () =
  for i = 1 to 500_000 do ignore (keep (i, i)) done; __LINE__

let work () =
  while not (Atomic.get started) do Domain.cpu_relax () done;
  measure "allocate" allocate;
  fact "allocate" "domain" (Domain.self () :> int);
  wait ();
  Atomic.set finished true

let[@inline never] spin () =
  fact "spin" "thread" (thread_id ());
  Atomic.set started true;
  while not (Atomic.get finished) do Domain.cpu_relax () done

let () =
  let worker = Domain.spawn work in
  spin ();
  Domain.join worker
