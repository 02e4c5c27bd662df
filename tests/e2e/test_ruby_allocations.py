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


@pytest.mark.portable
def test_every_allocation_is_counted_exactly(ruby):
    result = sample("--allocations=1", *ruby.command("allocates", 5000, options=NO_GEMS))
    facts = facts_in(result.stdout)
    answer = report("allocs", DATABASE)
    assert answer["sites"] == query(f"SELECT {', '.join(answer['sites'][0])} FROM allocation_sites")
    for name in SITES:
        row = site_row(answer["sites"], name, facts)
        assert row["samples"] == facts[name]["objects"]
        # 3.4 grows its list of the heap's pages like any buffer, on the line that needs a page.
        assert 0 <= row["bytes"] - facts[name]["bytes"] <= (1024 if ruby.series == (3, 4) else 0)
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


KEEPERS = 9


def kept_sizes(facts):
    kept = {name: each["bytes"] for name, each in facts.items() if name.startswith("Leak#")}
    assert len(kept) == KEEPERS
    return kept


def assert_live_bytes_are_true(rows, facts):
    for name, size in kept_sizes(facts).items():
        # With 3,000 samples or more, this is five standard errors.
        assert total(rows, "live_bytes", function=name) == pytest.approx(size, rel=0.1), name
    for name in "Leak#garbage", "Leak#released":
        assert total(rows, "live_bytes", function=name) < total(rows, "bytes", function=name) / 1000


def retain(ruby, mode, option="--allocations=512"):
    return facts_in(sample(option, *ruby.command("retains", mode, options=NO_GEMS)).stdout)


@pytest.mark.parametrize("mode", ["compact", "auto_compact"])
def test_live_bytes_are_the_real_sizes_of_the_survivors(ruby, mode):
    facts = retain(ruby, mode)
    assert facts["heap"]["compactions"] > 0
    assert_live_bytes_are_true(query("SELECT * FROM allocation_sites"), facts)
    assert query("SELECT untracked_samples FROM sampling") == [{"untracked_samples": 0}]


def test_the_samples_of_buffers_count_for_their_objects(ruby):
    command = ruby.command("retains", "compact", "wait", options=NO_GEMS)
    sql = """SELECT function, sum(bytes) AS bytes FROM object_allocations
             JOIN stack_sites USING (stack_id) GROUP BY function"""
    with Process(GCWHY, "run", "--allocations=512", "--", *command) as process:
        rows = report("sql", "-p", process.pid, sql)["rows"]
    for name, size in kept_sizes(process.facts).items():
        assert total(rows, "bytes", function=name) == pytest.approx(size, rel=0.1), name


def test_live_bytes_survive_collections_in_the_hook_of_another_tool(debian_ruby):
    facts = retain(debian_ruby, "traced")
    assert_live_bytes_are_true(query("SELECT * FROM allocation_sites"), facts)


def test_a_forked_worker_has_live_bytes_of_its_own(debian_ruby):
    facts = retain(debian_ruby, "fork")
    rows = report("allocs", DATABASE, "--process", facts["heap"]["pid"], "--limit", 100)["sites"]
    assert_live_bytes_are_true(rows, facts)


def test_a_leak_of_few_large_objects_ranks_first(ruby):
    script = """def texts = Array.new(12) { "t" * (4 << 20) }
                def rows = Array.new(100_000) { Object.new }
                def append(log) = 1_000_000.times { log << 0 }
                def shared = Array.new(5) { ("\\0" * (4 << 20)).dup }
                append($log = [])
                $kept = [texts, rows, shared]
                GC.start"""
    sample("--allocations", ruby.executable, *NO_GEMS, "-e", script)
    texts, shared, log = report("allocs", DATABASE, "--sort", "live", "--limit", 3)["sites"]
    assert [row["line"] for row in (texts, shared, log)] == [1, 4, 3]
    assert texts["live_bytes"] == pytest.approx(48 << 20, rel=0.1)
    assert shared["live_bytes"] == pytest.approx(20 << 20, rel=0.1)


def test_a_buffer_is_charged_to_the_line_of_its_instruction(ruby):
    script = """text = "t" * (1 << 20)
                count = 0
                $copy = "#{text}#{text}"
                count += 1
                text << $copy
                $text = text
                GC.start"""
    sample("--allocations", ruby.executable, *NO_GEMS, "-e", script)
    rows = report("allocs", DATABASE, "--sort", "live", "--limit", 2)["sites"]
    assert [row["line"] for row in rows] == [5, 3]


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


def test_the_buffers_of_instance_variables_are_live(ruby):
    command = ruby.command("wide_objects", options=NO_GEMS)
    facts = facts_in(gcwhy("record", "--allocations=256", "--", *command).stdout)
    rows = report("allocs", DATABASE, "--under", "Object#keep")["sites"]
    assert total(rows, "live_bytes") == pytest.approx(facts["keep"]["bytes"], rel=0.1)
