"""What the recorder saw of a program with libgc is what the program counted itself."""

import os
import re
from pathlib import Path

import pytest

from support.boehm import with_oracle
from support.gcwhy import (DATABASE, column, gcwhy, query, record, refusal, report, scalar, total,
                           under_run, values_by_name)
from support.processes import facts_in, run

RECORDINGS = int(os.environ.get("GCWHY_RECORDINGS", 6))
CALLS = {"parse": "GC_malloc", "load": "GC_malloc_atomic", "inlined": "GC_strdup"}


def assert_counts_are_whole(facts):
    assert (scalar("SELECT count(*) FROM collections") == facts["total"]["gc_no"]
            == scalar("SELECT sum(collections) FROM gc_sites"))
    assert column("SELECT lost_events FROM processes") == [0]


def assert_names_the_culprits(source, facts):
    sites = report("sites", source)["sites"]
    for name, via in CALLS.items():
        assert total(sites, "collections", function=name, file="culprits.c", via=via,
                     line=facts[name]["line"]) == facts[name]["collections"] > 0
    assert total(sites, "collections", function="tidy", via="GC_gcollect_and_unmap") == 1
    assert total(report("sites", source, "--under", "render")["sites"], "collections") \
        == facts["inlined"]["collections"]
    causes = {row["function"]: row["cause"] for row in report("log", source)["collections"]}
    assert causes.items() >= {"main": "startup", "tidy": "explicit", "load": "allocation"}.items()


def assert_callbacks_work(facts):
    assert facts["callbacks"] == {"were_set": 0, "are_kept": 1, "events": facts["total"]["gc_no"],
                                  "starts": scalar("SELECT sum(major) FROM gc_sites")}


@pytest.mark.portable
def test_culprits_and_counts_with_parallel_marking(libgc):
    facts = record(libgc.program("culprits.c"), "threads", env={"GC_MARKERS": "2"})
    assert_counts_are_whole(facts)
    assert_names_the_culprits(DATABASE, facts)
    assert_callbacks_work(facts)
    stats = report("stats", DATABASE)
    assert stats["processes"][0]["runtime_version"] == libgc.version
    assert values_by_name(stats["settings"], ["markers"]) == {"markers": 2}
    assert scalar("SELECT count(*) FROM pauses") == facts["total"]["gc_no"]


@pytest.mark.portable
def test_culprits_in_a_core(libgc):
    with under_run(libgc.program("culprits.c")) as process:
        assert_names_the_culprits(process.core(), process.facts)


def test_incremental_collections_are_partial_or_full(libgc):
    facts = record(libgc.program("culprits.c"), "incremental")
    assert_counts_are_whole(facts)
    assert_callbacks_work(facts)
    assert scalar("SELECT sum(minor) FROM gc_sites") > 0
    assert report("pauses", DATABASE)["summary"]["times_are_lower_bounds"]


def test_a_culprit_in_cpp(libgc):
    with under_run(libgc.program("shapes.cpp")) as process:
        core = process.core()
    record(libgc.program("shapes.cpp"))
    for source in core, DATABASE:
        top = report("sites", source)["sites"][0]
        assert (top["function"], top["file"], top["line"], top["collections"]) == (
            "shop::sketch(unsigned int)", "shapes.cpp", process.facts["sketch"]["line"], 10)
        assert top["via"] == "gc::operator new(unsigned long, GCPlacement)"


@pytest.mark.parametrize("junk", ["code", "numbers"])
def test_odd_frames_do_no_harm(debian_libgc, junk):
    result = gcwhy("record", "--allocations=1", "--", debian_libgc.program("odd_frames.c"), junk)
    assert facts_in(result.stdout) == {"hook": {"is_equal": 1}, "fiber": {"has_ended": 1}}
    stacks = {row["function"]: [frame["function"] for frame in row["frames"]]
              for row in report("sites", DATABASE, "--by", "stack")["sites"]}
    assert stacks["in_fiber"][:2] == ["GC_gcollect", "in_fiber"]
    assert [name for name in stacks["on_signal"] if name in ("aligned", "main", "_start")] \
        == ["aligned", "main", "_start"]


def test_a_stripped_program_has_offsets(debian_libgc):
    program = debian_libgc.program("culprits.c", flags=["-no-pie"])
    run("strip", program, "-o", "stripped")
    facts = record("./stripped")
    [site] = column("SELECT function FROM gc_sites WHERE via = 'GC_malloc_atomic'")
    call = int(re.fullmatch(r"stripped\+(0x\w+)", site)[1], 16) - 1
    place = run("addr2line", "-e", program, hex(call)).stdout
    assert f"culprits.c:{facts['load']['line']}" in place


@pytest.mark.unsanitized  # ASan refuses to come after the preloaded oracle
def test_real_programs_collect_as_often_as_ever(host):
    command = host.command(100)
    bare = [facts_in(run(*command, env=with_oracle()).stdout)["total"]["gc_no"] for _ in range(3)]
    facts = record(*command, env=with_oracle())
    assert_counts_are_whole(facts)
    assert 5 < min(bare) - 2 <= facts["total"]["gc_no"] <= max(bare) + 2


def test_recording_adds_no_roots(libgc):
    command = [libgc.program("big_heap.c"), 30, 300_000]
    bare = facts_in(run(*command).stdout)["total"]["gc_no"]
    assert record(*command)["total"]["gc_no"] == pytest.approx(bare, rel=0.01)


def test_plugins_that_take_turns_at_one_address_keep_their_names(libgc):
    command = [libgc.program("loads.c"), libgc.plugin("first"), libgc.plugin("other")]
    for index in range(RECORDINGS):
        options = ["--allocations=4K"] if index % 2 else []
        assert_counts_are_whole(facts_in(gcwhy("record", *options, "--", *command).stdout))
    with under_run(*command) as process:
        core = process.core()
    for source in core, DATABASE:
        sites = report("sites", source)["sites"]
        assert [total(sites, "collections", function=name, via="GC_gcollect")
                for name in ("first", "other")] == [10, 10]


def test_a_static_libgc_is_recorded_where_it_has_symbols(static_libgc):
    program = static_libgc.program("culprits.c")
    facts = record(program, "threads")
    assert_counts_are_whole(facts)
    assert_names_the_culprits(DATABASE, facts)
    assert_callbacks_work(facts)
    assert "linked statically" in refusal("record", "--allocations", "--", program)
    run("strip", program, "-o", "stripped")
    assert "needs its symbols" in gcwhy("record", "-o", "other.db", "--", "./stripped").stderr


def test_a_forked_child_has_its_own_history(debian_libgc):
    script = """(gc) (let ((child (primitive-fork)))
                  (if (= child 0) (begin (gc) (gc) (primitive-_exit 0)) (waitpid child)))"""
    record("guile-3.0", "-c", script)
    assert query("""SELECT count(*) AS collections FROM collections
                    WHERE process_id = (SELECT max(id) FROM processes)""") == [{"collections": 2}]


def test_no_gc_gives_no_collection(libgc):
    result = gcwhy("record", "--no-gc", "--", libgc.program("big_heap.c"), 30, 300_000)
    assert facts_in(result.stdout)["total"]["gc_no"] == 0
    assert report("pauses", DATABASE)["summary"]["collections"] == 0


def test_max_pause_marks_in_steps_or_is_refused(libgc):
    command = [libgc.program("big_heap.c"), 1_000_000, 1_000_000]
    if not libgc.has_time_limit:
        assert "before 8.2" in refusal("record", "--max-pause", "1ms", "--", *command)
        assert not Path(DATABASE).exists()
        wrapped = gcwhy("record", "--max-pause", "1ms", "--", "env", command[0], 30)
        assert "--max-pause was refused" in wrapped.stderr
        return
    result = gcwhy("record", "--max-pause", "500us", "--", *command)
    assert_counts_are_whole(facts_in(result.stdout))
    assert values_by_name(report("stats", DATABASE)["settings"], ["incremental", "time_limit"]) \
        == {"incremental": 1, "time_limit": 0.5}
    phases = {row["phase"]: row["pauses"] for row in report("pauses", DATABASE)["phases"]}
    assert phases["marking"] > 0, "no marking was cut short"


def test_max_pause_is_refused_for_the_other_runtimes(debian, debian_ruby):
    for program, name in (debian.program("report"), "OCaml"), (debian_ruby.executable, "Ruby"):
        assert f": {name} sizes" in refusal("run", "--max-pause", "1ms", "--", program)
    assert "'0ms'" in refusal("run", "--max-pause", "0ms", "true", status=2)


TWO_COPIES = """#include <dlfcn.h>
    #include <gc/gc.h>
    #include <stdio.h>
    int main(int count, char **arguments) {
        GC_INIT();
        for (int i = 0; i < 10; i++)
            GC_gcollect();
        if (count > 1)
            ((void (*)(void))dlsym(RTLD_NEXT, "GC_gcollect"))();
        printf("fact total gc_no %lu\\n", GC_get_gc_no());
    }"""


@pytest.fixture
def two_copies(static_libgc):
    """A program with libgc linked in, which also loads the shared one."""
    Path("both.c").write_text(TWO_COPIES)
    run("cc", "-D_GNU_SOURCE", "both.c", "-l:libgc.a", "-Wl,--exclude-libs,ALL,--no-as-needed",
        "-lgc", "-o", "both")
    return "./both"


def test_of_a_static_and_a_shared_libgc_the_executables_is_recorded(two_copies):
    collections = record(two_copies)["total"]["gc_no"]
    assert total(report("sites", DATABASE)["sites"], "collections") == collections
    assert scalar("SELECT value FROM counters WHERE name = 'gc_no'") == collections


@pytest.mark.parametrize("is_stripped, cause", [(False, "also collects"), (True, "its symbols")])
def test_a_second_libgc_that_may_collect_is_reported(two_copies, is_stripped, cause):
    if is_stripped:
        run("strip", two_copies)
    record(two_copies, *["both"] * (not is_stripped))
    assert cause in gcwhy("sites", DATABASE, status=3).stderr
