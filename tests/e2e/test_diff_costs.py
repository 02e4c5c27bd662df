"""diff of two recordings shows what shorter pauses cost, and whom they helped."""

import pytest

from support.gcwhy import gcwhy, query, refusal, report
from support.processes import facts_in

CPU = "Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond)"


def record_as(database, *command, **options):
    return facts_in(gcwhy("record", "-o", database, "--", *command, **options).stdout)


def test_memory_that_buys_fewer_pauses_is_shown(debian):
    for database, size in ("old.db", "32k"), ("new.db", "8M"):
        record_as(database, debian.program("periodic"), 2_000_000,
                  env={"OCAMLRUNPARAM": f"s={size}"})
    answer = report("diff", "old.db", "new.db")
    growth = answer["new"]["peak_resident_size"] - answer["old"]["peak_resident_size"]
    assert growth == pytest.approx(64 << 20, rel=0.1)
    assert any("peak of resident memory" in each for each in answer["cautions"])
    text = gcwhy("diff", "old.db", "new.db").stdout
    assert "CPU time" in text and "peak resident" in text and "single run" in text
    assert "may be noise" in gcwhy("diff", "old.db", "old.db").stdout.split("note:")[0]


def test_a_gain_in_the_parents_boot_does_not_hide_the_workers_loss(debian_ruby):
    script = """boot, work = ARGV.map(&:to_i); boot.times { GC.start }
                2.times { fork { work.times { GC.start }; exit! } }; Process.waitall"""
    record_as("old.db", *debian_ruby.evaluate(script), 300, 5)
    record_as("new.db", *debian_ruby.evaluate(script), 0, 30)
    answer = report("diff", "old.db", "new.db")
    for side, majors in ("old", 10), ("new", 60):
        parents, workers = answer[side]["roles"]
        assert (parents["processes"], workers["processes"], workers["major"]) == (1, 2, majors)
        assert [workers["pause_ns"]] == list(query(
            "SELECT sum(duration_ns) FROM pauses WHERE process_id > 1",
            database=f"{side}.db")[0].values())
    assert any("Only the parents paused less" in each for each in answer["cautions"])
    assert "The workers alone (2 before, 2 after)" in gcwhy("diff", "old.db", "new.db").stdout


def test_since_leaves_out_the_cpu_time_and_the_peak_of_the_boot(debian_ruby):
    script = f"""def work(ns) = (stop = {CPU} + ns; nil while {CPU} < stop)
                 big = "x" * 80_000_000; work(300_000_000); big.clear; sleep 0.5
                 Probe.fact "boot", "end", (Time.now.to_r * 10**9).to_i; sleep 0.5
                 work(200_000_000); GC.start"""
    end = record_as("old.db", *debian_ruby.evaluate(script))["boot"]["end"]
    [process] = query("SELECT started_at FROM processes", database="old.db")
    whole = report("diff", "old.db", "old.db")["new"]
    later = report("diff", "old.db", "old.db", f"--since={end - process['started_at']}ns")["new"]
    assert (whole["process_cpu_is_estimate"], later["process_cpu_is_estimate"]) == (0, 1)
    assert whole["process_cpu_ns"] > 500e6 and 100e6 < later["process_cpu_ns"] < 250e6
    assert later["peak_resident_size"] < 40e6 < 80e6 < whole["peak_resident_size"]
    assert "need two recordings" in refusal("diff", "old.db", "--since=1s", status=2)


def test_a_process_that_never_collects_or_exits_has_its_cpu_time(debian_ruby):
    script = f"GC.disable; nil while {CPU} < 400_000_000; sleep 0.5; exit!(0)"
    record_as("old.db", *debian_ruby.evaluate(script))
    totals = report("diff", "old.db", "old.db")["new"]
    assert totals["process_cpu_ns"] == pytest.approx(4e8, rel=0.1)
