"""check holds figures against limits, and never passes one that it has only in part."""

from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, SMALL_RING, change_database, gcwhy, record, refusal, report,
                           scalar, under_run)
from support.processes import Process, facts_in

OVER_LIMIT, PARTIAL = 4, 3

RUBY_JOB = """def steady = 100_000.times { "x" * 100 }
def varying(n) = n.times { "y" * 100 }
steady; varying(Integer(ARGV[0]))"""
OCAML_JOB = b"""\
let[@inline never] steady () = for i = 1 to 1_000_000 do ignore (Probe.keep [i; i]) done
let[@inline never] varying n = for i = 1 to 10 * n do ignore (Probe.keep [i; i]) done
let () = steady (); varying (int_of_string Sys.argv.(1))"""


def check(*arguments, status=0):
    limits = report("check", *arguments, status=status)["limits"]
    return limits[0] if len(limits) == 1 else limits


def job(subject, percent):
    """A command that allocates this share of the usual bytes, and the function that varies."""
    if subject.language == "libgc":
        return [subject.runtime.program("troubles.c"), "none", 100 * percent], "build"
    amount = 2000 * (percent - 50)
    if subject.language == "OCaml":
        return [subject.runtime.compile("job", OCAML_JOB), amount], "Job.varying"
    Path("job.rb").write_text(RUBY_JOB)
    return [subject.runtime.executable, "--disable-gems", "job.rb", amount], "Object#varying"


def test_ten_reruns_pass_and_a_fifth_more_fails_with_its_site(subject):
    def run_job(percent, database):
        command, function = job(subject, percent)
        gcwhy("record", "--allocations=128K", "-o", database, "--", *command)
        return function

    limit = "--against", "old.db", "--max", "allocated=+5%"
    run_job(100, "old.db")
    for _ in range(10):
        run_job(100, DATABASE)
        assert check(DATABASE, *limit)["result"] == "ok"
    function = run_job(120, DATABASE)
    row = check(DATABASE, *limit, status=OVER_LIMIT)
    assert row["value"] / row["old"] == pytest.approx(1.2, abs=0.02)
    assert function in row["sites"][0]["function"] and row["sites"][0]["line"]
    assert function in gcwhy("check", DATABASE, *limit, status=OVER_LIMIT).stdout


def test_a_function_that_an_edit_has_moved_is_no_growth(debian_ruby):
    for database, shift, amount in ("old.db", "", 100_000), (DATABASE, "\n\n\n", 130_000):
        Path("job.rb").write_text(shift + RUBY_JOB)
        gcwhy("record", "--allocations", "-o", database, "--", debian_ruby.executable, "job.rb",
              amount)
    row = check(DATABASE, "--against=old.db", "--max=allocated=+1M", status=OVER_LIMIT)
    assert [(site["function"], site["line"]) for site in row["sites"]] \
        == [("block in Object#varying", 5)]
    assert check(DATABASE, "--against=old.db", "--max=allocated=+5%",
                 "--under=Object#steady")["result"] == "ok"


def test_a_limit_is_the_largest_value_that_passes(debian):
    counts = record(debian.program("periodic"), 200_000)["collections"]
    longest = scalar("SELECT max(duration_ns) FROM pauses")
    median = scalar("SELECT duration_ns FROM pauses ORDER BY 1 LIMIT 1"
                    " OFFSET (SELECT (count(*) - 1) / 2 FROM pauses)")
    for name, value, unit in [("minor", counts["minor"], ""), ("longest", longest, "ns"),
                              ("collections", counts["minor"] + counts["major"], ""),
                              ("pause", scalar("SELECT sum(duration_ns) FROM pauses"), "ns"),
                              ("p50", median, "ns")]:
        assert check(DATABASE, "--max", f"{name}={value}{unit}")["value"] == value
        row = check(DATABASE, "--max", f"{name}={value - 1}{unit}", status=OVER_LIMIT)
        assert row["sites"][0]["function"].startswith("Periodic")


def test_counters_serve_without_samples_and_without_a_history(debian_libgc):
    command = debian_libgc.program("troubles.c"), "holder"
    allocated = record(*command)["libgc"]["bytes"]
    assert check(DATABASE, "--max", "allocated=1G")["value"] == allocated
    with Process(*command) as process:
        counted, reachable = check("-p", process.pid, "--max=allocated=1G", "--max=reachable=20M",
                                   status=OVER_LIMIT)
        assert check("-p", process.pid, "--max=pause=1s", status=PARTIAL)["result"] == "unknown"
    assert counted["value"] == process.facts["libgc"]["bytes"]
    assert reachable["sites"][0]["function"] == "registry"


def test_a_peak_that_is_over_still_counts(debian_ruby):
    script = '$a = "x" * 50_000_000; Probe.ready; $a.clear; Probe.ready'
    with Process(*debian_ruby.evaluate(script)) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
        process.advance()
        gcwhy("export", "-p", process.pid, "-o", DATABASE, "--append")
        check("-p", process.pid, "--max=resident=40M", status=OVER_LIMIT)
    check(DATABASE, "--max=reachable=40M", status=OVER_LIMIT)
    check(DATABASE, "--max=resident=1G", status=PARTIAL)


def test_counters_from_before_the_end_are_not_used(debian_libgc):
    gcwhy("record", "--heap", "--", debian_libgc.program("troubles.c"), "holder")
    assert check(DATABASE, "--max=allocated=1G")["result"] == "ok"
    change_database("UPDATE processes SET recorded_ns = recorded_ns + 1000000000")
    check(DATABASE, "--max=allocated=1G", status=PARTIAL)


def test_a_peak_in_the_last_moment_counts(debian):
    source = b"let () = Gc.minor (); ignore (Sys.opaque_identity (Bytes.make 6_000_000 'x'))"
    gcwhy("record", "--", debian.compile("late_peak", source))
    assert check(DATABASE, "--max=resident=1G")["value"] > 6_000_000


def test_the_peak_of_resident_memory_is_the_kernels(debian_ruby):
    script = """("x" * 50_000_000).clear
                Probe.fact "peak", "kib", File.read("/proc/self/status")[/VmHWM:\\s+(\\d+)/, 1]
                sleep 0.5"""
    peak = facts_in(gcwhy("record", "--", *debian_ruby.evaluate(script)).stdout)["peak"]["kib"]
    assert check(DATABASE, "--max=resident=1G")["value"] == pytest.approx(peak << 10, rel=0.02)


@pytest.mark.parametrize("damage, options", [
    ("UPDATE processes SET unseen_collections = 1", ["--max=collections=99999"]),
    ("UPDATE processes SET times_are_lower_bounds = 1", ["--max=pause=1h"]),
    ("UPDATE processes SET times_are_disturbed = 1", ["--max=pause=1ns"]),
    ("UPDATE recording_state SET state = 'unfinished'", ["--max=minor=99999"]),
    ("UPDATE sampling SET stopped_at = 1, stop_reason = 'x'", ["--max=allocated=1T"]),
    ("DELETE FROM sampling", ["--max=allocated=1T"]),
    (None, ["--max=promoted=1T"]),
    (None, ["--max=reachable=1T"]),
    (None, ["--max=collections=0", "--since=1h"]),
    ("INSERT INTO processes (pid) VALUES (1)", ["--max=collections=99999"]),
    (None, ["--max=allocated=1T", "--since=1ms"]),
    (None, ["--max=collections=9", "--under=Mistyped#name"])])
def test_what_is_missing_or_partial_never_passes(debian_ruby, damage, options):
    gcwhy("record", "--allocations", "--", *debian_ruby.evaluate("100_000.times { +'x' }"))
    if damage:
        change_database(damage)
    answer = report("check", DATABASE, *options, status=PARTIAL)
    assert answer["limits"][0]["result"] == "unknown"
    assert "cannot be checked" in answer["warnings"][0]


def test_a_wrapped_ring_has_counts_but_no_percentiles(debian):
    with under_run(debian.program("doomed"), env=SMALL_RING) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
    change_database("UPDATE processes SET overwritten_events = 5")
    assert check(DATABASE, "--max=collections=99999")["result"] == "ok"
    assert check(DATABASE, "--max=p99=1h", status=PARTIAL)["result"] == "unknown"
    assert check(DATABASE, "--against", DATABASE, "--max=p99=+5%", status=PARTIAL)["limit"] is None


@pytest.mark.parametrize("options, cause", [
    ([], "needs a limit"), (["--max=pauses"], "NAME=LIMIT"), (["--max=speed=1"], "not a figure"),
    (["--max=p99=20"], "not a duration"), (["--max=major=+5%"], "needs --against"),
    (["--max=major=5%", "--against=a"], "not a change"), (["--max=major=1.5"], "whole number"),
    (["--max=major=1", "--against=a", "--process=1"], "pids differ"),
    (["--max=resident=1G", "--under=f"], "whole process")])
def test_wrong_usage(options, cause):
    assert cause in refusal("check", DATABASE, *options, status=2)
