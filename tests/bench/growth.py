"""Runs each command on an input of N things and on one of 10 N, to find what is not linear."""

import shlex
import shutil
import timeit
from pathlib import Path

from heap import best_seconds, take_core
from support.gcwhy import DATABASE, GCWHY, ROOT, gcwhy, report, scalar
from support.glibc import mallocs
from support.ocaml import runtime_parameters
from support.processes import Process, run
from support.ruby import DEBIAN_RUBY

ON_A_HEAP = ["explain SOURCE", "heap SOURCE", "top SOURCE", "why SOURCE ADDRESS",
             "why SOURCE --type *", "show SOURCE ADDRESS", "verify SOURCE", "stats SOURCE",
             "stack SOURCE", "diff SOURCE SOURCE", "check SOURCE --max reachable=1T",
             "export SOURCE -o page.html", "export SOURCE -o heap.pprof",
             "export SOURCE -o heap.db", "top heap.db", "explain heap.db",
             "sql heap.db -f holders.sql"]
ON_A_HISTORY = ["explain SOURCE", "sites SOURCE", "sites SOURCE --by stack",
                "sites SOURCE --by caller", "sites SOURCE --since 1ms", "pauses SOURCE",
                "pauses SOURCE --by process", "log SOURCE", "log SOURCE --limit 10", "stats SOURCE",
                "diff SOURCE SOURCE", "check SOURCE --max p99=1s", "export SOURCE -o page.html",
                "export SOURCE -o trace.json", "export SOURCE -o pauses.pprof",
                "export SOURCE -o copy.db"]
ON_SAMPLES = ["allocs SOURCE", "allocs SOURCE --by stack", "allocs SOURCE --by caller"]


def objects(compiler, count):
    return take_core(compiler, "table", count)[0]


def in_ruby(kind):
    def core(_compiler, count):
        with Process(*DEBIAN_RUBY.command("grows", kind, count)) as process:
            return process.core()
    return core


def chunks(_compiler, count):
    with mallocs(4, count // 4) as process:
        return process.core()


def stacks(_compiler, count):
    gcwhy("record", "--allocations=1000", "--", *DEBIAN_RUBY.command("grows", "stacks", count))
    return Path(DATABASE)


REPEAT = """
CREATE TEMP TABLE copies AS
WITH RECURSIVE each(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < {times} - 1)
SELECT n * (SELECT max(id) + 1 FROM (SELECT id FROM pause_events UNION SELECT id FROM collections))
       AS ids, n * recorded_ns AS ns
FROM each, processes;
INSERT INTO collections
SELECT id + ids, process_id, kind, cause, compactions, start_ns + ns, end_ns + ns, heap_before,
       heap_after, thread, stack_id, exact, reason
FROM copies CROSS JOIN collections;
INSERT INTO pause_events
SELECT id + ids, process_id, collection_id + ids, phase, cause, start_ns + ns, duration_ns, cpu_ns,
       thread, domain, stack_id
FROM copies CROSS JOIN pause_events;
UPDATE stack_totals SET minor = minor * {times}, major = major * {times}, pauses = pauses * {times},
                        pause_ns = pause_ns * {times}, cpu_ns = cpu_ns * {times};
UPDATE processes SET recorded_ns = recorded_ns * {times}, cpu_ns = cpu_ns * {times};
"""


def pauses(compiler, count):
    """Repeats the events of a short recording, since a long one would take hours."""
    gcwhy("record", "--", compiler.program("twenty_frames"), 5000, 0,
          env=runtime_parameters("s=4k"))
    times = round(count / scalar("SELECT count(*) FROM pauses"))
    run("sqlite3", DATABASE, input=REPEAT.format(times=times))
    return Path(DATABASE)


def processes(compiler, count):
    child = shlex.join(map(str, [compiler.program("twenty_frames"), 10, 0]))
    run(GCWHY, "record", "--", "sh", "-c", f"for _ in $(seq {count}); do {child}; done")
    assert scalar("SELECT count(*) FROM processes") == count
    return Path(DATABASE)


# What grows: how to make an input, its smaller size, and the commands. The smaller heaps are large
# enough for a finding of explain, since without one it does not load a database's graph.
KINDS = {
    "objects": (objects, 750_000, ON_A_HEAP),
    "holders": (in_ruby("holders"), 10_000, ON_A_HEAP),
    "classes": (in_ruby("classes"), 20_000, ON_A_HEAP),
    "chunks": (chunks, 200_000, [each for each in ON_A_HEAP if "ADDRESS" not in each]),
    "stacks": (stacks, 2_000, ON_A_HISTORY + ON_SAMPLES),
    "pauses": (pauses, 40_000, ON_A_HISTORY),
    "processes": (processes, 200, ON_A_HISTORY),
}


def seconds_afresh(arguments):
    if "-o" in arguments:
        Path(arguments[-1]).unlink(missing_ok=True)
    return best_seconds(*arguments, rounds=1, status=None)


def time_commands(source, commands, rounds):
    words = {"SOURCE": source}
    if any("ADDRESS" in command for command in commands):
        words["ADDRESS"] = report("top", source)["objects"][0]["address"]
    times = []
    for command in commands:
        arguments = [words.get(word, word) for word in command.split()]
        times.append(min(seconds_afresh(arguments) for _ in range(rounds)))
    source.unlink()
    return times


def measure(name, compiler, options):
    make, size, commands = KINDS[name]
    size = int(size * options.scale)
    shutil.copy(ROOT / "sql/queries/largest_holders.sql", "holders.sql")
    small, large = (time_commands(make(compiler, count), commands, min(options.rounds, 3))
                    for count in (size, 10 * size))
    print(f"  {size} and {10 * size} {name}")
    for command, before, after in zip(commands, small, large):
        print(f"    {command:42}{before:6.2f} s {after:6.2f} s {after / before:5.1f}×", flush=True)


def history_benchmark(compilers, options):
    count = int(4_000_000 * options.scale)
    database = pauses(compilers[0], count)
    median = f"SELECT duration_ns FROM pauses ORDER BY duration_ns LIMIT 1 OFFSET {count // 2}"
    peer = min(timeit.repeat(lambda: scalar(median), repeat=3, number=1))
    print(f"\nReports on {count} pauses, over SQLite's {peer:.2f} s for their median (best of 3)")
    for command in "pauses", "explain", "export -o page.html", "log --limit 10":
        seconds = best_seconds(*command.split(), database)
        print(f"  {command:22}{seconds:6.2f} s {seconds / peer:5.2f}×", flush=True)
    database.unlink()


def benchmark(compilers, options):
    print("\nThe time for N things and for ten times as many (target: at most 15×)")
    for name in KINDS:
        measure(name, compilers[0], options)
