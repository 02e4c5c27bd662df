"""Measures what recording costs, against bare runs that alternate with the recorded ones."""

import os
import subprocess
import time
from pathlib import Path

from figures import spread
from support.gcwhy import GCWHY, scalar
from support.ocaml import runtime_parameters
from support.processes import environment, facts_in, run
from support.runtime_events import pause_ratios
from support.workloads import menhir_command, ocamlopt_command

DEFAULT_SETTINGS = {"OCAMLRUNPARAM": ""}
RUN = [GCWHY, "run", "--"]
RECORD = [GCWHY, "record", "--"]


def alternate(measure, launcher, rounds):
    """Pairs of (bare, launched) measurements. Which goes first changes, to cancel drift."""
    for index in range(rounds):
        if index % 2:
            launched, bare = measure(launcher), measure([])
        else:
            bare, launched = measure([]), measure(launcher)
        yield bare, launched


def collection_cost(compiler, options, frames=20):
    program = compiler.program("twenty_frames")

    def microseconds_per_collection(launcher):
        result = run(*launcher, program, int(2_000_000 / frames * options.scale), frames - 20,
                     env=runtime_parameters("s=4k"))
        loop = facts_in(result.stdout)["loop"]
        return loop["ns"] / loop["minor"] / 1000

    pairs = list(alternate(microseconds_per_collection, RUN, options.rounds))
    costs = [recorded - bare for bare, recorded in pairs]
    print(f"  {compiler!s:18}{spread(costs, ' µs')}, on {min(pairs)[0]:.2f} µs bare")


def cpu_overhead(launcher, command):
    """Percent more CPU time, gcwhy's own included. Taking turns on one core, the two runs meet the
    same noise from the machine."""
    core = {min(os.sched_getaffinity(0))}
    pair = [subprocess.Popen([*prefix, *command], env=environment(DEFAULT_SETTINGS),
                             stderr=subprocess.DEVNULL,
                             preexec_fn=lambda: os.sched_setaffinity(0, core))
            for prefix in ([], launcher)]
    bare, recorded = (sum(os.wait4(process.pid, 0)[2][:2]) for process in pair)
    return 100 * (recorded / bare - 1)


def record_overhead(name, command, options):
    lost, outside = [], []

    def seconds(launcher):
        start = time.monotonic()
        run(*launcher, *command, env=DEFAULT_SETTINGS)
        elapsed = time.monotonic() - start
        if launcher:
            lost.append(scalar("SELECT sum(lost_events) FROM processes"))
            outside.append(100 * (elapsed * 1e9 / scalar("SELECT recorded_ns FROM processes") - 1))
        return elapsed

    pairs = list(alternate(seconds, RECORD, options.rounds))
    overheads = [100 * (recorded / bare - 1) for bare, recorded in pairs]
    recorder, in_all = ([cpu_overhead(launcher, command) for _ in range(options.rounds)]
                        for launcher in (RUN, RECORD))
    print(f"  {name}: {min(pairs)[0]:.1f} s bare, {scalar('SELECT count(*) FROM collections')} "
          f"collections, {sum(lost)} events lost\n"
          f"    wall time           {spread(overheads, '%')}\n"
          f"    before and after it {spread(outside, '%')}\n"
          f"    the program's CPU   {spread(recorder, '%')}\n"
          f"    CPU with gcwhy's    {spread(in_all, '%')}")


def build_overhead(ocaml, options):
    """The children write no files, since waiting for the disk would hide the cost."""
    Path("small.ml").write_text("let next = List.map succ\n")
    compile_each = f"for _ in $(seq 200); do {ocaml.tool('ocamlc.opt')} -i small.ml; done"
    command = ["env", *map("=".join, ocaml.environment.items()),
               "sh", "-c", f"{compile_each} > /dev/null"]

    def seconds(launcher):
        start = time.monotonic()
        run(*launcher, *command, env=DEFAULT_SETTINGS)
        return time.monotonic() - start

    bare, recorded = map(min, zip(*alternate(seconds, RECORD, options.rounds)))
    assert scalar("SELECT count(*) FROM processes") == 200
    in_all = [cpu_overhead(RECORD, command) for _ in range(options.rounds)]
    print(f"  ocamlc.opt {ocaml.version}: wall time {recorded / bare:.2f}× of {bare:.2f} s; "
          f"CPU with gcwhy's {spread(in_all, '%')}")


def build_benchmark(compilers, options):
    print("\n`gcwhy record` on a build of 200 short children, best run over best (target: 1.3×)")
    for compiler in compilers:
        if compiler.is_native:
            build_overhead(compiler.ocaml, options)


def sampling_overhead(compiler, options):
    """Gc.Memprof samples at the same rate, but takes only 256 frames, and keeps no stacks."""
    executable = compiler.program("profiled_ocamlopt")
    command = ocamlopt_command(compiler.ocaml, int(2000 * options.scale), executable)
    sampling = [GCWHY, "record", "--allocations", "--"]
    run(*sampling, *command, env=DEFAULT_SETTINGS)
    interval = scalar("SELECT interval_bytes FROM sampling")
    print(f"  ocamlopt {compiler.ocaml.version}: "
          f"{scalar('SELECT sum(samples) FROM allocation_sites')} samples, one in {interval} bytes")
    for name, launcher in {"run": RUN,
                           "run --allocations": [GCWHY, "run", "--allocations", "--"],
                           "record": RECORD,
                           "record --allocations": sampling,
                           "Gc.Memprof": ["env", f"MEMPROF_INTERVAL={interval}"]}.items():
        overheads = [cpu_overhead(launcher, command) for _ in range(options.rounds)]
        print(f"    {name:22}{spread(overheads, '%')}")


def sampling_benchmark(compilers, options):
    print("\nCPU time over a bare ocamlopt, with gcwhy's own (target: sampling adds 3%)")
    for compiler in compilers:
        if compiler.is_native:
            sampling_overhead(compiler, options)


def pause_agreement(compiler, domains, options):
    ratios = [ratio for _ in range(options.rounds)
              for ratio in pause_ratios(compiler, domains).values()]
    print(f"  {f'{compiler}, {domains} busy':18}{spread(ratios, '×')}")


def benchmark(compilers, options):
    natives = [compiler for compiler in compilers if compiler.is_native]
    print("\nRecording a minor collection with 20 frames (target: 3 µs, native)")
    for compiler in compilers:
        collection_cost(compiler, options)
    print("\nThe same with 2,000 frames")
    for compiler in compilers:
        collection_cost(compiler, options, frames=2000)

    print("\n`gcwhy record` over a bare run (target: 3%, no event lost)")
    record_overhead("menhir", menhir_command(int(400 * options.scale)), options)
    for compiler in natives:
        command = ocamlopt_command(compiler.ocaml, int(2000 * options.scale))
        record_overhead(f"ocamlopt.opt {compiler.ocaml.version}", command, options)

    print("\nA domain's total pause time over Runtime_events' (target: 0.9 to 1.1)")
    for compiler in natives:
        for domains in (1, 2) if compiler.ocaml.has_domains else ():
            pause_agreement(compiler, domains, options)
