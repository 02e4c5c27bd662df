"""Measures reading a heap: against Obj.reachable_words and gcore."""

import re
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from figures import spread
from support.gcwhy import GCWHY, gcwhy, report, scalar
from support.ocaml import runtime_parameters
from support.processes import Process, environment, facts_in, run

SETTINGS = runtime_parameters("s=256k")


def seconds(*arguments, **options):
    start = time.monotonic()
    gcwhy(*arguments, **options)
    return time.monotonic() - start


def best_seconds(*arguments, rounds=3, status=0):
    """Drops the output. With a status of None, a partial answer will do."""
    times = []
    for _ in range(rounds):
        start = time.monotonic()
        result = subprocess.run([GCWHY, *map(str, arguments)], stdout=subprocess.DEVNULL,
                                stderr=subprocess.PIPE, env=environment())
        times.append(time.monotonic() - start)
        assert result.returncode in ((0, 3) if status is None else (status,)), result
    return min(times)


def private_bytes(*arguments):
    """The peak of anonymous memory. The core's own pages are the file's, and can be dropped."""
    peak = 0
    with subprocess.Popen([GCWHY, *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, 1024 * int(found[1]) if found else 0)
            time.sleep(0.002)
    assert process.returncode == 0
    return peak


def take_core(compiler, shape, blocks):
    with Process(compiler.program("big_heap"), shape, blocks, env=SETTINGS) as process:
        return process.core().rename(f"{shape}-{blocks}"), process.facts["heap"]["blocks"]


def print_memory(core, blocks):
    print(f"    memory of top  {private_bytes('top', core) / blocks:6.1f} bytes an object")


def best_reachable_words(compiler, blocks):
    command = compiler.program("big_heap"), "table", blocks, "measure"
    return min(facts_in(run(*command, env=SETTINGS).stdout)["heap"]["reachable_words_ns"]
               for _ in range(3)) / 1e9


def against_reachable_words(compiler, core, blocks):
    """The best of three runs, for the peer and for gcwhy."""
    peer = best_reachable_words(compiler, blocks)
    print(f"    Obj.reachable_words {peer:6.2f} s")

    def compare(name, target, *arguments):
        print(f"    {name:20}{best_seconds(*arguments) / peer:6.2f}×, target {target}", flush=True)

    compare("top", 1, "top", core)
    compare("heap", 0.7, "heap", core)
    compare("export", 9, "export", core, "-o", "heap.db")
    compare("top on heap.db", 0.3, "top", "heap.db")
    last = scalar("SELECT max(address) FROM objects WHERE retained_count = 3", database="heap.db")
    compare("why on heap.db", 0.3, "why", "heap.db", last)
    size = Path("heap.db").stat().st_size
    print(f"    heap.db has {size >> 20} MiB, {size / core.stat().st_size:.2f}× the core, target 2")
    Path("heap.db").unlink()


def table(compiler, options):
    blocks = int(5_000_000 * options.scale)
    core, live_blocks = take_core(compiler, "table", blocks)
    print(f"  {compiler}, {live_blocks} blocks")
    against_reachable_words(compiler, core, blocks)
    print_memory(core, live_blocks)
    core.unlink()


def largest_benchmark(compilers, options):
    print("\nOne run of top on the largest heap")
    core, blocks = take_core(compilers[0], "table", int(200_000_000 * options.scale))
    start = time.monotonic()
    memory = private_bytes("top", core)
    print(f"  {blocks} blocks in a core of {core.stat().st_size / 2**30:.1f} GiB: "
          f"{time.monotonic() - start:.0f} s and {memory / 2**30:.1f} GiB")
    core.unlink()


def long_list(compiler, options):
    cells = int(50_000_000 * options.scale)
    core, blocks = take_core(compiler, "list", cells)
    assert report("top", core)["holders"][0]["retained_count"] == cells + 1
    print(f"  {compiler}, a list of {cells} cells")
    print(f"    top            {seconds('top', core):6.1f} s")
    print_memory(core, blocks)
    core.unlink()


def stop_time(compiler, options):
    def stop_during(action):
        process.advance()
        action()
        process.advance()
        return process.facts["stop"]["ns"] / 1e6

    with Process(compiler.program("heartbeat"), int(1024 * options.scale), env=SETTINGS) as process:
        pairs = [(stop_during(lambda: gcwhy("top", "-p", process.pid)),
                  stop_during(lambda: process.gcore().unlink())) for _ in range(options.rounds)]
    ours, theirs = zip(*pairs)
    print(f"  {compiler!s:17}{spread([a / b for a, b in pairs], '×')}; "
          f"{statistics.median(ours):.0f} ms against {statistics.median(theirs):.0f} ms")


def types_benchmark(compilers, options):
    print("\ntop with source types, over top without (target: 1.5)")
    for compiler in (each for each in compilers if each.is_native):
        program = replace(compiler, flags=("-g", "-bin-annot")).program("typed_heap")
        with Process(program, int(5_000_000 * options.scale), env=SETTINGS) as process:
            core = process.core()
        bare = shutil.copy2(program, "bare")  # away from its build files
        first, later, plain = [], [], []
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as cache:
                env = {**compiler.ocaml.environment, "XDG_CACHE_HOME": cache}
                plain.append(seconds("top", core, "--exe", bare))
                first.append(seconds("top", core, env=env) / plain[-1])
                later.append(seconds("top", core, env=env) / plain[-1])
        assert report("top", core, env=compiler.ocaml.environment)["objects"][0]["type"] \
            == "(int, Typed_heap.node) Hashtbl.t"
        print(f"  {compiler!s:12} without {spread(plain, ' s')}; first {spread(first, '×')}; "
              f"cached {spread(later, '×')}")
        core.unlink()


def benchmark(compilers, options):
    natives = [compiler for compiler in compilers if compiler.is_native]
    oldest_and_newest = dict.fromkeys([natives[0], natives[-1]])
    print("\nA core of a hash table with random cross links")
    for compiler in oldest_and_newest:
        table(compiler, options)
    long_list(natives[0], options)
    print("\nThe stop of a process with a heap of 1 GiB, over gcore's (target: 0.25)")
    for compiler in oldest_and_newest:
        stop_time(compiler, options)
