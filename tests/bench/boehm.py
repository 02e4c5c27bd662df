"""Measures what recording costs Guile, what --max-pause does, and `top` against an OCaml core."""

import statistics

from figures import spread
from heap import seconds, take_core
from recording import RECORD, RUN, cpu_overhead, record_overhead
from support.boehm import LIBGCS, guile_command
from support.gcwhy import DATABASE, GCWHY, gcwhy, report
from support.processes import Process


def recording(options):
    command = guile_command(int(600 * options.scale))
    record_overhead("guile", command, options)
    for name, launcher in ("the program's CPU", RUN), ("CPU with gcwhy's", RECORD):
        sampling = [GCWHY, launcher[1], "--allocations", "--"]
        overheads = [cpu_overhead(sampling, command) for _ in range(options.rounds)]
        print(f"    {name:20}{spread(overheads, '%')} with --allocations")


def pause_limit(libgc, options):
    def summary(*limit):
        gcwhy("record", *limit, "--", libgc.program("big_heap.c"), objects, 2 * objects)
        return report("pauses", DATABASE)["summary"]

    objects = int(1_000_000 * options.scale)
    pairs = [(summary(), summary("--max-pause", "1ms")) for _ in range(options.rounds)]
    print(f"  {libgc}")
    for key in "p50_ns", "p90_ns", "max_pause_ns":
        plain, limited = (statistics.median(pair[i][key] / 1e6 for pair in pairs) for i in (0, 1))
        print(f"    {key:14}{plain:7.2f} ms without, {limited:7.2f} ms with it")


def against_ocaml(libgc, is_stripped, objects, peer, options):
    with Process(libgc.program("big_heap.c", flags=["-s"] * is_stripped), objects) as process:
        core = process.core().rename("big")
    pairs = [(seconds("top", core), seconds("top", peer)) for _ in range(options.rounds)]
    print(f"  {libgc!s:14}{'stripped' if is_stripped else 'with DWARF':10}"
          f"{spread([ours / theirs for ours, theirs in pairs], '×')}; "
          f"{statistics.median(ours for ours, _ in pairs):.2f} s")
    core.unlink()


def benchmark(compilers, options):
    libgcs = [libgc for libgc in LIBGCS if libgc.is_installed]
    print("\n`gcwhy record` over a bare Guile (target: 2%, and 10% with --allocations)")
    recording(options)
    print("\nPauses under --max-pause 1ms")
    for libgc in libgcs:
        if libgc.has_time_limit:
            pause_limit(libgc, options)
    peer, blocks = take_core(compilers[0], "table", int(5_000_000 * options.scale))
    print(f"\n`top` on {blocks} objects of libgc, over `top` on as many of OCaml (target: 1)")
    for libgc in libgcs:
        for is_stripped in True, False:
            against_ocaml(libgc, is_stripped, blocks, peer, options)
    peer.unlink()
