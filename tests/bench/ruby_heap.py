"""Measures reading a Ruby core or dump, against the time that ObjectSpace.dump_all takes."""

from pathlib import Path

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
        for _ in range(3):
            process.advance()
            peers.append(process.facts["dump"]["ns"] / 1e9)
            dump_size = dump.stat().st_size
            tops_of_dump.append(seconds("top", dump))
            dump.unlink()  # so that the disk does not write it meanwhile
            tops.append(seconds("top", core))
            exports.append(seconds("export", core, "-o", database))
            database_size = database.stat().st_size
            database.unlink()
    peer = min(peers)
    print(f"  {ruby}, {process.facts['heap']['objects']} objects: dump_all takes "
          f"{peer:.2f} s for {dump_size >> 20} MiB\n"
          f"    top             {min(tops) / peer:5.2f}×, target 0.2\n"
          f"    export          {min(exports) / peer:5.2f}×; {database_size >> 20} MiB\n"
          f"    top on the dump {min(tops_of_dump) / peer:5.2f}×, target 3")
    core.unlink()


def benchmark(_compilers, options):
    print("\nA Ruby core or dump, over the time that dump_all takes to write its file (best of 3)")
    for ruby in installed_rubies():
        against_dump_all(ruby, options)
