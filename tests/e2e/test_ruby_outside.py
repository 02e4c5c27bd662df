"""Ruby's counters, settings and backtraces, read with no recorder in the program."""

import json
import re
from pathlib import Path

import pytest

from support.cores import Core, evaluate
from support.gcwhy import (DATABASE, GCWHY, gcwhy, gdb, report, stop_in_collector, total,
                           values_by_name)
from support.processes import Process, facts_in, run
from support.ruby import RUBIES

MAIN_COUNTERS = {"count", "minor_gc_count", "major_gc_count", "compact_count", "time",
                 "heap_allocated_pages", "heap_available_slots", "heap_live_slots", "old_objects",
                 "total_allocated_objects", "total_freed_objects", "malloc_increase_bytes_limit"}


def without_owner(label):
    """Before 3.4, Ruby's own labels leave out the class."""
    return re.sub(r"[A-Z][\w:]*[#.](?=[a-z])", "", label)


@pytest.mark.parametrize("options", [[], ["--yjit", "--yjit-call-threshold=2"]], ids=["vm", "yjit"])
@pytest.mark.portable
def test_backtraces_equal_the_threads_own(ruby, options):
    with Process(*ruby.command("backtraces", options=options if ruby.has_yjit else [])) as process:
        threads = report("stack", process.core())["threads"]
    expected = json.loads(Path("backtraces.json").read_text())
    ours = {str(thread["thread"]): thread["frames"] for thread in threads}
    assert ours.keys() == {*expected, str(process.pid)}
    label = str if ruby.series >= (3, 4) else without_owner
    for thread, trace in expected.items():
        assert [[label(frame["function"]), frame["file"], frame["line"]]
                for frame in ours[thread]] == trace
    functions = {frame["function"] for frames in ours.values() for frame in frames}
    assert functions >= {"Orders#parse", "Orders.load", "block (4 levels) in Orders#parse",
                         "Helpers#helped", "Helpers.directly", "Kernel#sleep", "alone"}


@pytest.mark.portable
def test_counters_lie_between_two_readings_of_gc_stat(ruby):
    with Process(*ruby.command("backtraces")) as process:
        counters = report("stats", "-p", process.pid)["counters"]
        assert process.finish() == 0
    before, after = process.facts["before"], process.facts["after"]
    assert {row["name"] for row in counters} >= MAIN_COUNTERS
    for row in counters:
        low, high = sorted([before[row["name"]], after[row["name"]]])
        assert low <= row["value"] <= high and row["exact"], row


def test_settings_say_what_the_environment_set(ruby):
    slots = "RUBY_GC_HEAP_1_INIT_SLOTS" if ruby.series >= (3, 3) else "RUBY_GC_HEAP_INIT_SLOTS"
    wanted = {slots: 50_000, "RUBY_GC_HEAP_FREE_SLOTS": 9000, "RUBY_GC_HEAP_GROWTH_FACTOR": 1.25,
              "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR": 3.5, "RUBY_GC_OLDMALLOC_LIMIT": 20_000_000,
              "RUBY_GC_OLDMALLOC_LIMIT_GROWTH_FACTOR": 1.5}
    environment = {name: str(value) for name, value in wanted.items()}
    with Process(*ruby.evaluate("GC.disable; Probe.ready"), env=environment) as process:
        settings = report("stats", process.core())["settings"]
    assert values_by_name(settings, wanted) == wanted
    assert {row["name"]: row["origin"] for row in settings if row["origin"] != "default"} == {
        **dict.fromkeys(wanted, "environment"), "disabled": "program"}


def test_the_threads_of_other_ractors_are_read(ruby):
    script = """def wait_here = sleep
                ractor = Ractor.new do
                  kept = Array.new(30_000) { Object.new }
                  Thread.new(Thread.current) do |other|
                    Thread.pass until other.stop?
                    File.write('waiting', '')
                  end
                  wait_here
                  kept
                end
                Thread.pass until File.exist?('waiting')
                Probe.ready"""
    with Process(*ruby.evaluate(script, options=["-W0"])) as process:
        core = process.core()
    assert "Object#wait_here" in gcwhy("stack", core).stdout
    assert report("top", core)["holders"][0]["name"].startswith("kept in block in <main>")


@pytest.mark.unsanitized
@pytest.mark.parametrize("ruby", [each for each in RUBIES if each.series == (3, 2)], indirect=True,
                         ids=str)
def test_equal_counters_in_the_vm_do_not_hide_the_shapes(ruby):
    """3.2 keeps its shapes in the VM, where Ractors leave such a pair now and then."""
    counters = (104, 112)  # the barrier's, and its condition variable's
    with Process(*ruby.command("backtraces")) as process:
        core = process.core()
    clean = report("stack", core)
    vm = evaluate("*(long *)&ruby_current_vm_ptr", ruby.executable, core)
    for offset in counters:
        Core(core)[vm + offset] = 3
    assert report("stack", core) == clean


def test_a_collection_in_progress_has_its_site_and_its_heap(ruby):
    with Process(*ruby.command("busy", "--collect")) as process:
        stop_in_collector(process)
        [collection] = report("sites", "-p", process.pid)["in_progress"]
        types = report("heap", "-p", process.pid)["types"]
    assert collection["function"] == "Object#tidy" and collection["line"] == 13
    assert (collection["gc_phase"], collection["gc_cause"]) == ("major", "explicit")
    assert collection["triggered_gc"] and collection["via"] == "GC.start"
    assert [row["count"] for row in types if row["type"] == "Kept"] == [20_000]


def test_a_forked_child_has_its_own_thread(ruby):
    script = "Thread.new { sleep }; Thread.new { Process.wait(fork { Probe.ready }) }.join"
    with Process(*ruby.evaluate(script)) as process:
        [thread] = report("stack", "-p", process.pid)["threads"]
        assert report("verify", "-p", process.pid)["faults"] == []
    assert thread["thread"] == process.pid != process.child.pid
    assert "Probe.ready" in [frame["function"] for frame in thread["frames"]]


@pytest.mark.unsanitized
def test_gdb_answers_as_the_shell_does(debian_ruby):
    with Process(*debian_ruby.command("leaks")) as process:
        core = process.core()
    reports = {"stats": "counters", "stack": "threads", "top": "holders"}
    answers = gdb([f"gc-{name} --json" for name in reports], debian_ruby.executable, core)
    for (name, key), answer in zip(reports.items(), answers, strict=True):
        assert json.loads(answer)[key] == report(name, core)[key], name


@pytest.mark.unsanitized
def test_gdb_keeps_the_history_of_a_ruby_that_has_freed_its_vm(debian_ruby):
    command = debian_ruby.command("collects", "plain", options=["--disable-gems"])
    _, output, answer = gdb(["gc-record", "run", "gc-sites --json"], "--args", *command)
    counts = facts_in(output)["total"]
    assert total(json.loads(answer)["sites"], "collections") == counts["minor"] + counts["major"]


def test_diff_names_the_holder_that_grew(debian_ruby):
    script = """class Row < String; end
                $rows = []
                2.times { 5000.times { $rows << Row.new }; Probe.ready }"""
    with Process(*debian_ruby.evaluate(script)) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
        process.advance()
        answer = report("diff", DATABASE, "-p", process.pid)
    assert answer["holders"][0]["name"] == "$rows"
    assert (answer["types"][0]["name"], answer["types"][0]["count_change"]) == ("Row", 5000)


@pytest.mark.unsanitized
def test_a_stop_takes_few_reads_for_each_thread(tool, debian_ruby):
    """The process waits for each of these system calls."""
    threads = 300
    script = f"""threads = Array.new({threads}) {{ Thread.new {{ sleep }} }}
        Thread.pass until threads.all?(&:stop?)
        Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        run(tool("strace"), "-o", "trace", "-e", "process_vm_readv", GCWHY, "stack", "-p",
            process.pid)
    assert threads < Path("trace").read_text().count("process_vm_readv") < 20 * threads
