"""What the recorder saw of a Ruby program is what the runtime says of itself."""

import os
import re
from pathlib import Path

import pytest
from support.gcwhy import (DATABASE, column, gcwhy, query, record, recorded_counts, refusal, report,
                           scalar, total, under_record, under_run)
from support.processes import facts_in, run
from support.ruby import SOURCES

NO_GEMS = ["--disable-gems"]  # which start much faster
COUNTS = ("minor", "major", "compactions")
CAUSES = {"Orders#parse": "allocation", "Orders.load": "external", "Orders#sweep": "explicit"}


def jit_options(ruby):
    """With little room for code, which keeps cores small."""
    jit = ["--yjit", "--yjit-call-threshold=1", "--yjit-exec-mem-size=4"]
    return NO_GEMS + jit if ruby.has_yjit else NO_GEMS


def counts_in(facts):
    return {name: facts[name] for name in COUNTS}


def assert_counts_are_whole(facts):
    assert recorded_counts() == counts_in(facts["total"])
    assert scalar("SELECT sum(collections) FROM gc_sites") \
        == facts["total"]["minor"] + facts["total"]["major"]
    assert column("SELECT lost_events FROM processes") == [0]


@pytest.mark.portable
def test_collections_and_their_time_are_those_of_gc_stat(ruby):
    # Ruby's clock also runs during the recorder's hooks, which are slow under emulation. Marking a
    # large heap several times makes their share small there too.
    facts = record(*ruby.command("collects", "plain", "growth", "fibers", "minor_only", "large"))
    assert_counts_are_whole(facts)
    summary = report("pauses", DATABASE)["summary"]
    assert 0 < summary["wall_share"] < 1 and 0 < summary["cpu_share"] < 1
    # Both are CPU times, which a loaded machine does not stretch apart.
    assert summary["cpu_ns"] == pytest.approx(facts["total"]["ns"], rel=0.1)
    assert {"marking", "sweeping", "major"} <= set(column("SELECT phase FROM pauses"))
    assert scalar("SELECT count(*) FROM pauses WHERE collection_id IS NULL") == 0
    assert scalar("SELECT count(*) FROM snapshots") == 1


@pytest.mark.parametrize("has_jit", [False, True], ids=["interpreted", "yjit"])
def test_threads_and_compaction(ruby, has_jit):
    options = jit_options(ruby) if has_jit else NO_GEMS
    facts = record(*ruby.command("collects", "threads", "compaction", options=options))
    assert_counts_are_whole(facts)
    assert scalar("SELECT count(*) FROM pauses WHERE phase = 'compaction'") \
        == facts["total"]["compactions"] > 1
    assert scalar("SELECT count(DISTINCT thread) FROM collections") > 1


def test_a_forked_child_has_its_own_history(ruby):
    facts = record(*ruby.command("collects", "plain", "fork", options=NO_GEMS))
    rows = query("""SELECT pid, lost_events, sum(minor) AS minor, sum(major) AS major,
                           sum(compactions) AS compactions
                    FROM gc_sites JOIN processes ON id = process_id GROUP BY id ORDER BY id""")
    in_child = {name: facts["child"][name] - facts["before"][name] for name in COUNTS}
    assert rows == [{"pid": facts["total"]["pid"], "lost_events": 0, **counts_in(facts["total"])},
                    {"pid": facts["child"]["pid"], "lost_events": 0, **in_child}]


def test_what_ractors_hide_is_counted(ruby):
    facts = record(*ruby.command("collects", "ractors", options=NO_GEMS))["total"]
    lost = scalar("SELECT lost_events FROM processes")
    assert scalar("SELECT count(*) FROM collections") + lost == facts["minor"] + facts["major"]
    hides = ruby.series < (4, 0)
    assert (lost > 0) == hides
    result = gcwhy("log", DATABASE, status=3 if hides else 0)
    assert ("Ractor" in result.stderr and f"counted {lost} more" in result.stderr) == hides
    assert not re.search(r"\bring\b", result.stdout + result.stderr)


def assert_names_the_culprits(source, facts):
    sites = report("sites", *source)["sites"]
    log = report("log", *source)["collections"]
    for name, cause in CAUSES.items():
        expected = facts[name]
        assert total(sites, "collections", function=name, file=str(SOURCES / "culprits.rb"),
                     line=expected["line"]) == expected["collections"] > 0
        [(reason, count)] = [(key.removeprefix("by_"), value) for key, value in expected.items()
                             if key.startswith("by_")]
        last = log[count - 1]
        assert (last["function"], last["cause"], last["reason"]) == (name, cause, reason)
    assert total(sites, "collections", via="GC.start") == facts["Orders#sweep"]["collections"]
    assert log[-1]["heap_after"] == facts["total"]["heap"]


@pytest.mark.portable
def test_culprits_in_a_recording(ruby):
    with under_record(*ruby.command("culprits", options=NO_GEMS)) as process:
        assert process.finish() == 0
    assert_names_the_culprits([DATABASE], process.facts)
    assert "method/force" in gcwhy("log", DATABASE).stdout


def test_culprits_under_yjit_in_a_core(ruby):
    with under_run(*ruby.command("culprits", options=jit_options(ruby))) as process:
        core = process.core()
    assert_names_the_culprits([core], process.facts)


def backtraces_in(output):
    """For each collection, the label that 3.4 would give, and the frames that this Ruby gave."""
    for count, fields in re.findall(r"^stack (\d+) (.*)$", output, re.M):
        label, *rest = (bytes.fromhex(each).decode(errors="replace") for each in fields.split())
        yield int(count), label, list(zip(rest[::3], rest[1::3], map(int, rest[2::3])))


def test_frames_are_named_as_ruby_3_4_names_them(ruby):
    result = gcwhy("record", "--", *ruby.command("frames", options=NO_GEMS))
    backtraces = list(backtraces_in(result.stdout))
    assert len(backtraces) == 30
    for count, label, expected in backtraces:
        # Without GC.start and `collect`.
        frames = query("""SELECT function, file, line, is_library
                          FROM collections JOIN stack_frames USING (stack_id)
                          WHERE id = ? AND depth >= 2 ORDER BY depth""", count)
        first = frames[0]
        assert (first["function"], first["file"], first["line"]) == (label, *expected[0][1:])
        if ruby.series >= (3, 4):
            assert [frame["function"] for frame in frames] == [each[0] for each in expected]
            for frame, (_, *place) in zip(frames, expected):
                assert frame["is_library"] or [frame["file"], frame["line"]] == place
    assert column("""SELECT DISTINCT is_library FROM stack_frames
                     WHERE function IN ('Enumerable#each_slice', 'GC.start')""") == [1]
    assert "\x1b" not in gcwhy("log", DATABASE).stdout


def test_ruby_embedded_in_a_c_host(ruby):
    library = Path(re.search(r"libruby\S* => (\S+)", run("ldd", ruby.executable).stdout)[1])
    run("cc", SOURCES / "host.c", library, f"-Wl,-rpath,{library.parent}",
        "-Wl,--allow-shlib-undefined", "-o", "host")
    for ending in "tidy", "abrupt":
        facts = record("./host", ending)
        assert scalar("SELECT count(*) FROM collections") == facts["total"]["count"]
        assert scalar("SELECT sum(collections) FROM gc_sites WHERE function = 'Object#churn'") > 0
        assert scalar("SELECT count(*) FROM snapshots") == 1


def test_bundle_exec_is_followed(ruby):
    Path("Gemfile").touch()
    facts = record(ruby.executable, ruby.prefix / "bin" / "bundle", "exec",
                   *ruby.command("collects", "plain"), env={"HOME": os.getcwd()})
    [counts] = query("""SELECT sum(minor) AS minor, sum(major) AS major, 0 AS compactions
                        FROM gc_sites WHERE process_id = (SELECT max(id) FROM processes)""")
    assert counts == counts_in(facts["total"])


def test_an_unknown_version_is_refused_by_name():
    run("cc", "-rdynamic", SOURCES / "old_ruby.c", "-o", "old_ruby")
    result = gcwhy("record", "--", "./old_ruby")
    assert result.stdout == "untouched\n"
    assert "Ruby 3.0.4" in result.stderr and not Path(DATABASE).exists()


def test_no_gc_leaves_only_what_the_program_asks_for(ruby):
    script = "200_000.times { [] }; puts %(fact total count #{GC.count}); GC.start"
    result = gcwhy("record", "--no-gc", "--", ruby.executable, *NO_GEMS, "-e", script)
    assert facts_in(result.stdout)["total"]["count"] == 0
    assert [row["cause"] for row in report("log", DATABASE)["collections"]] == ["explicit"]


def test_no_gc_says_when_the_program_undoes_it(debian_ruby):
    script = "GC.enable; 200_000.times { [] }"
    result = gcwhy("record", "--no-gc", "--", debian_ruby.executable, *NO_GEMS, "-e", script)
    assert "--no-gc did not hold" in result.stderr


def test_ocaml_refuses_no_gc_with_the_reason(debian):
    option, program = "--no-gc", debian.program("report")
    assert re.search(f"{option} cannot .*: OCaml", refusal("run", option, "--", program))
    assert f"{option} was refused: OCaml" in gcwhy("record", option, "--", "env", program).stderr
