"""Measures reading a Ruby core or dump, against the time that ObjectSpace.dump_all takes."""

import statistics
from pathlib import Path

from figures import spread
from heap import seconds
from ruby_recording import installed_rubies
from support.processes import Process


def against_dump_all(ruby, options):
    command = ruby.command("big_heap", int(2_000_000 * options.scale))
    with Process(*command) as process:
        core = process.core().rename("big")
    dump, database = Path("dump.json"), Path("heap.db")
    peers, tops, exports, tops_of_dump = [], [], [], []
    with Process(*command) as process:
        for _ in range(options.rounds):
            process.advance()
            peers.append(process.facts["dump"]["ns"] / 1e9)
            dump_size = dump.stat().st_size
            tops_of_dump.append(seconds("top", dump) / peers[-1])
            dump.unlink()  # so that the disk does not write it meanwhile
            tops.append(seconds("top", core) / peers[-1])
            exports.append(seconds("export", core, "-o", database) / peers[-1])
            database_size = database.stat().st_size
            database.unlink()
    print(f"  {ruby}, {process.facts['heap']['objects']} objects: dump_all takes "
          f"{statistics.median(peers):.2f} s for {dump_size >> 20} MiB\n"
          f"    top     {spread(tops, '×')}, target 0.5\n"
          f"    export  {spread(exports, '×')}, target 2.5; {database_size >> 20} MiB\n"
          f"    top on the dump  {spread(tops_of_dump, '×')}, target 3")
    core.unlink()


def benchmark(_compilers, options):
    print("\nA Ruby core or dump, over the time that dump_all takes to write its file")
    for ruby in installed_rubies():
        against_dump_all(ruby, options)
