"""Measures what recording costs a worker of Redmine."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from figures import spread
from recording import RUN
from support import redmine
from support.builds import cached_build
from support.processes import run

# The recorder's hooks, with nothing in them. Up to Ruby 3.2, any such hook slows allocation down.
EMPTY_HOOKS = b"""
#include <ruby.h>
static void hook(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE class) {}
void Init_empty_hooks(void)
{
    rb_add_event_hook(hook, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_EXIT, Qnil);
}
"""
WARMING_ROUNDS = 3


def empty_hooks():
    def build(directory):
        flags = run("pkg-config", "--cflags", "ruby").stdout.split()
        run("cc", "-O2", "-shared", "-fPIC", *flags, "hooks.c", "-o", "empty_hooks.so",
            cwd=directory)

    return cached_build({"hooks.c": EMPTY_HOOKS}, [], build) / "empty_hooks.so"


def cpu_ns(server):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{server.workers[0]}/task").glob("*/schedstat"))


def compare(application, variants, rounds):
    """The CPU time that each variant's worker takes for the same requests. The workers take turns
    on one core, so they meet the same noise from the machine."""
    with ExitStack() as stack, ThreadPoolExecutor(len(variants)) as pool:
        servers = [stack.enter_context(redmine.serving(application, *wrapper, workers=1, env=env,
                                                       name=f"puma{index}"))
                   for index, (wrapper, env) in enumerate(variants)]
        core = {min(os.sched_getaffinity(0))}
        for server in servers:
            server.browse(WARMING_ROUNDS)
            for thread in os.listdir(f"/proc/{server.workers[0]}/task"):
                os.sched_setaffinity(int(thread), core)
        before = [cpu_ns(server) for server in servers]
        list(pool.map(lambda server: server.browse(rounds), servers))
        return [cpu_ns(server) - start for server, start in zip(servers, before)]


def benchmark(_compilers, options):
    print("\nThe CPU time of a worker of Redmine (target: `run` 3% over empty hooks)")
    application = redmine.deploy()
    variants = [([], None), ([], {"RUBYOPT": f"-r{empty_hooks()}"}), (RUN, None)]
    times = [compare(application, variants, max(1, int(15 * options.scale)))
             for _ in range(options.rounds)]
    print(f"  empty hooks over bare   {spread([100 * (h / b - 1) for b, h, _ in times], '%')}\n"
          f"  `run` over empty hooks  {spread([100 * (r / h - 1) for _, h, r in times], '%')}")
