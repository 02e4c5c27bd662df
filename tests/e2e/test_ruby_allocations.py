"""Sampled allocations against the objects that a Ruby program counted itself."""

import json

import pytest
from support.gcwhy import DATABASE, GCWHY, gcwhy, gdb, query, record, refusal, report, total
from support.processes import Process, facts_in
from support.ruby import SOURCES

NO_GEMS = ["--disable-gems"]
SITES = ("Stock#small", "Stock#large")


def sample(option, *command):
    return gcwhy("record", option, "--", *command)


def site_row(rows, name, facts):
    [row] = [row for row in rows if (row["function"], row["file"], row["line"])
             == (name, str(SOURCES / "allocates.rb"), facts[name]["line"])]
    return row


def test_every_allocation_is_counted_exactly(ruby):
    result = sample("--allocations=1", *ruby.command("allocates", 5000, options=NO_GEMS))
    facts = facts_in(result.stdout)
    answer = report("allocs", DATABASE)
    assert answer["sites"] == query("SELECT * FROM allocation_sites")
    for name in SITES:
        row = site_row(answer["sites"], name, facts)
        assert (row["samples"], row["bytes"], row["live_bytes"]) \
            == (facts[name]["objects"], facts[name]["bytes"], None)
    assert not answer["summary"]["is_estimate"]
    assert "Stock#small" in result.stderr and "~" not in result.stderr


def test_samples_are_fair_to_each_line_of_a_periodic_loop(ruby):
    jit = ["--yjit"] if ruby.has_yjit else []
    command = ruby.command("allocates", 100_000, options=NO_GEMS + jit)
    with Process(GCWHY, "run", "--allocations=1120", "--", *command) as process:
        answer = report("allocs", "-p", process.pid)
    for name in SITES:
        # With 3,500 samples or more, this is six standard errors.
        assert site_row(answer["sites"], name, process.facts)["bytes"] \
            == pytest.approx(process.facts[name]["bytes"], rel=0.1)
    assert answer["summary"]["is_estimate"]
    assert "estimates" in answer["notes"][0] and "malloc" in answer["notes"][1]


def sampled_core(ruby):
    command = ruby.command("allocates", 100, options=NO_GEMS)
    with Process(GCWHY, "run", "--allocations=1", "--", *command) as process:
        return process.core(), process.facts


def test_a_core_is_grouped_and_filtered(debian_ruby):
    core, facts = sampled_core(debian_ruby)
    small, large = (facts[name]["objects"] for name in SITES)

    def rows(*options):
        return report("allocs", core, *options)["sites"]

    assert total(rows("--by", "function"), "samples", function="Stock#small") == small
    assert total(rows("--under", "Stock#fill"), "samples", function="Stock#large") == large - 1
    assert total(rows("--skip", "Stock#small"), "samples", function="Stock#small") == 0
    [stack] = rows("--by", "stack", "--under", "Stock#small", "--limit", 1)
    assert (stack["samples"], [frame["function"] for frame in stack["frames"]]) == (
        small - 1, ["Stock#small", "block in Stock#fill", "Integer#times", "Stock#fill", "<main>"])


@pytest.mark.unsanitized
def test_gdb_reports_the_same_sites(debian_ruby):
    core, facts = sampled_core(debian_ruby)
    [answer] = gdb(["gc-allocs --json"], "--readnever", debian_ruby.executable, core)
    for name in SITES:
        assert site_row(json.loads(answer)["sites"], name, facts)["bytes"] == facts[name]["bytes"]


def test_sampling_stops_before_a_ractor_can_be_harmed(ruby):
    sample("--allocations=4K", *ruby.command("collects", "ractors", options=NO_GEMS))
    stops = ruby.series < (4, 0)
    answer = report("allocs", DATABASE, status=3 if stops else 0)
    assert any("sampling stopped after" in each for each in answer["warnings"]) == stops


def test_sampling_stops_before_the_machine_stack_overflows(ruby):
    script = r"""Process.setrlimit(:CPU, 10) # a broken VM spins
                 nested = "\x04\b" + "[\x06" * 100_000 + "0"
                 GC.start # without this, 3.3.6 crashes even unrecorded
                 Fiber.new do
                   Marshal.load(nested)
                 rescue SystemStackError
                   TracePoint.new(:c_call) { |call| puts call.method_id }.enable { 1.to_s }
                 end.resume"""
    result = sample("--allocations", ruby.executable, *NO_GEMS, "-e", script)
    assert result.stdout == "to_s\n"
    assert "stack overflow" in result.stderr


def test_a_forked_child_is_sampled(debian_ruby):
    result = sample("--allocations=4K", *debian_ruby.command("collects", "fork", options=NO_GEMS))
    child = facts_in(result.stdout)["child"]["pid"]
    [top] = report("allocs", DATABASE, "--process", child, "--limit", 1)["sites"]
    assert top["function"] == "block in Object#churn"


def test_what_cannot_be_answered_names_the_next_step(debian_ruby):
    record(debian_ruby.executable, *NO_GEMS, "-e", "")
    assert "record --allocations" in refusal("allocs", DATABASE)
    assert "caller, stack or process" in refusal("allocs", DATABASE, "--by", "cause", status=2)
    for size in "0", "often":
        assert f"'{size}'" in refusal("run", f"--allocations={size}", "true", status=2)
