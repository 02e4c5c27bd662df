(* Blocks in epoll_wait, which fails with EINTR after a careless ptrace stop. *)
let () = Probe.fact "epoll" "result" (Probe.epoll_stdin ())
