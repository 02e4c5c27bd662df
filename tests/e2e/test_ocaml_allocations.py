"""Sampled allocations against the counters of OCaml's runtime, and against Gc.Memprof."""

import math
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, change_database, gcwhy, query, refusal, report, scalar
from support.gcwhy import total
from support.ocaml import Compiler, runtime_parameters
from support.processes import Process, facts_in, run
from support.workloads import ocamlopt_command

SITES = ("tuple", "closure", "from_c", "major", "unmarshal_small", "unmarshal_large", "combined")
BY_FUNCTION = """SELECT function, sum(bytes) AS bytes, sum(promoted_bytes) AS promoted,
                        sum(live_bytes) AS live
                 FROM allocation_sites GROUP BY function"""

# A comparison at this many standard errors fails by chance once in 500 million times.
SIGMAS = 6


def sample(interval, *command, env=None, **options):
    result = gcwhy("record", f"--allocations={interval}", "--", *command,
                   env=env or runtime_parameters(), **options)
    return facts_in(result.stdout)


def by_function(rows=None):
    """Totals by the function's name without its module, and without a closure's ".(fun)"."""
    totals = defaultdict(Counter)
    for row in rows or query(BY_FUNCTION):
        if "." in (row["function"] or ""):
            totals[row["function"].split(".")[1]].update(sizes(row))
    return dict(totals)


def sizes(row):
    return {name: row[name] for name in ("bytes", "promoted", "live")}


def own_closure(compiler, variables=0):
    """Bytecode allocates a global function's closure, at the function's line."""
    return 0 if compiler.is_native else 24 + 8 * variables


def estimate_of(truth, interval):
    return pytest.approx(truth, abs=SIGMAS * math.sqrt(truth * interval))


@pytest.mark.portable
def test_every_allocation_is_counted_exactly(compiler):
    rounds = 300
    facts = sample(1, *compiler.command("allocates"), rounds)
    rows = by_function()
    bigarray = facts["bigarray"]
    for size, thirds in ("bytes", 3), ("promoted", 2), ("live", 1):
        bigarray[size] += rounds // 3 * thirds * bigarray["external"]
    closure = own_closure(compiler, variables=2)
    for name in *SITES, "bigarray":
        assert sizes(rows[name]) == pytest.approx(sizes(facts[name]), abs=closure), name
    lines = query("""SELECT line - ? AS offset, bytes / ? AS size FROM allocation_sites
                     WHERE function = 'Allocates.combined' AND samples > 1 ORDER BY line""",
                  facts["combined"]["line"], rounds)
    assert [tuple(row.values()) for row in lines] == [(0, 24), (1, 40), (2, 64)]


def test_samples_estimate_the_bytes(native):
    interval = 256
    facts = sample(interval, native.program("allocates"), 3000)
    rows = by_function()
    for name in SITES:
        for size, truth in sizes(facts[name]).items():
            assert rows[name][size] == estimate_of(truth, interval), (name, size)


def test_a_periodic_loop_is_sampled_fairly_and_collects_as_often(native):
    command = [native.program("periodic"), 20_000_000]
    defaults = {"OCAMLRUNPARAM": ""}
    bare = facts_in(run(*command, env=defaults).stdout)
    interval = 32 << 10
    facts = sample(interval, *command, env=defaults)
    rows = by_function()
    for name in ("small", "large", "leak"):
        assert rows[name]["bytes"] == estimate_of(bare[name]["bytes"], interval), name
    assert rows["leak"]["promoted"] == estimate_of(bare["leak"]["bytes"], interval)
    assert facts["collections"] == pytest.approx(bare["collections"], rel=0.01)


def test_the_default_interval_is_ocamls_also_behind_a_wrapper(debian):
    gcwhy("record", "--allocations", "--", "env", debian.program("periodic"), 1000)
    assert scalar("SELECT interval_bytes FROM sampling") == 1 << 20


def test_the_debug_runtime_finds_its_invariants_kept(native):
    checked = Compiler(native.ocaml, "native", ("-g", "-runtime-variant", "d"))
    facts = sample(1, checked.program("allocates"), 30, env=runtime_parameters("v=0", "V=1"))
    assert sizes(by_function()["combined"]) == sizes(facts["combined"])


def test_allocs_ranks_by_promoted_bytes(debian):
    sample(1024, debian.program("periodic"), 500_000)  # far more than a channel's buffer leaks
    assert report("allocs", DATABASE)["sites"][0]["function"] == "Periodic.large"
    for grouping in "line", "function", "stack":
        answer = report("allocs", DATABASE, "--sort", "promoted", "--by", grouping)
        assert answer["sites"][0]["function"] == "Periodic.leak"
        assert total(answer["sites"], "promoted_bytes") == answer["summary"]["promoted_bytes"] \
            == scalar("SELECT sum(promoted_bytes) FROM allocation_sites")
    assert re.search("share +promoted +live", gcwhy("allocs", DATABASE).stdout)
    change_database("UPDATE stack_allocations SET promoted_bytes = NULL")
    assert "has no promoted bytes" in refusal("allocs", DATABASE, "--sort", "promoted")


def test_a_stripped_program_is_read_while_it_runs(native):
    run("strip", "-o", "stripped", native.program("allocates"))
    with Process(GCWHY, "run", "--allocations=1", "--", "./stripped", 30, "wait",
                 env=runtime_parameters()) as process:
        rows = by_function(report("sql", "-p", process.pid, BY_FUNCTION)["rows"])
    for name in SITES:
        assert sizes(rows[name]) == sizes(process.facts[name]), name


def test_threads_and_a_forked_child(compiler):
    kept = sample(1, *compiler.command("sampled_threads"))["list"]["bytes"]
    rows = query("""SELECT process_id, function, bytes, live_bytes FROM allocation_sites
                    WHERE function GLOB 'Sampled_threads.in_*' AND samples > 1
                       OR function = 'Sampled_threads.before_fork'
                    ORDER BY process_id, function""")
    parent, child = rows[0]["process_id"], rows[-1]["process_id"]
    closure = own_closure(compiler)
    assert parent != child
    assert [tuple(row.values()) for row in rows] == [
        (parent, "Sampled_threads.before_fork", 24 + closure, 24 + closure),
        (parent, "Sampled_threads.in_thread", 8 * kept + closure, 4 * kept + closure),
        (child, "Sampled_threads.in_child", 2 * kept, kept)]


def test_domains_that_promote_and_compact_each_others_blocks(multicore):
    facts = sample(1, *multicore.command("sampled_domains"))
    rows = by_function()
    assert rows["shared_cell"]["live"] == facts["shared_cell"]["live"] + own_closure(multicore)
    # The program keeps one more tuple, to measure it.
    assert rows["dropped"]["promoted"] == pytest.approx(facts["dropped"]["bytes"], abs=64)
    assert rows["dropped"]["live"] <= 64


def test_a_program_keeps_its_own_memprof(compiler):
    command = compiler.command("starts_memprof")
    assert sample(1, *command) == facts_in(run(*command, env=runtime_parameters()).stdout)
    rows = by_function()
    assert rows["before"]["bytes"] == 1000 * 24 + own_closure(compiler)
    assert rows["before"]["live"] == 500 * 24 + own_closure(compiler)
    assert rows.get("after", Counter())["bytes"] == own_closure(compiler)
    [warning] = report("allocs", DATABASE, status=3)["warnings"]
    assert "Gc.Memprof" in warning


def test_a_shared_runtime_is_refused_and_unharmed(debian):
    flags = "-g", "-without-runtime", "-cclib", "-lasmrun_shared"
    shared = Compiler(debian.ocaml, "native", flags)
    result = gcwhy("record", "--allocations", "--", shared.program("periodic"), 100_000,
                   env={"LD_LIBRARY_PATH": str(debian.ocaml.library)}, status=None)
    assert "collections" in facts_in(result.stdout)
    assert "--allocations was refused: gcwhy cannot redirect" in result.stderr
    assert query("SELECT * FROM sampling") == []


@pytest.mark.slow
def test_the_top_sites_of_ocamlopt_agree_with_memprof(native):
    interval = 32 << 10
    command = ocamlopt_command(native.ocaml, 500, native.program("profiled_ocamlopt"))
    settings = {"OCAMLRUNPARAM": ""}
    output = run(*command, env={**settings, "MEMPROF_INTERVAL": str(interval),
                                "MEMPROF_FRAMES": "1"}).stdout
    shutil.move("input.cmi", "expected.cmi")
    theirs = {"bytes": Counter(), "promoted_bytes": Counter()}
    for file, line, *samples in map(str.split, output.splitlines()):
        for counter, count in zip(theirs.values(), samples):
            counter[file, int(line)] += int(count)

    sample(interval, *command, env=settings)
    assert Path("input.cmi").read_bytes() == Path("expected.cmi").read_bytes()
    for name, expected in theirs.items():
        rows = query(f"""SELECT file, line, sum({name}) AS size FROM stack_allocations
                         JOIN stack_frames USING (stack_id) WHERE depth = 0 AND line
                         GROUP BY file, line""")
        ours = Counter({(row["file"], row["line"]): row["size"] / interval for row in rows})
        for site, _ in ours.most_common(10) + expected.most_common(10):
            error = math.sqrt(ours[site] + expected[site])
            assert abs(ours[site] - expected[site]) <= SIGMAS * error, (name, site)


def test_a_mapped_file_is_no_allocation(native):
    """Since 5.4, the runtime reports it to Gc.Memprof."""
    sample("1K", native.program("mapped"), input="\n")
    assert scalar("SELECT coalesce(sum(bytes), 0) FROM allocation_sites") < 1_000_000
