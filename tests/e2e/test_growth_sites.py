"""diff names no site of growth that the heaps do not prove, and reports say what sites lack."""

from pathlib import Path

import pytest

from support.cores import Core
from support.gcwhy import GCWHY, gcwhy, refusal, report
from support.processes import Process, run

PRELUDE = """require "objspace"
def dump(path) = (GC.start; File.open(path, "w") { ObjectSpace.dump_all(output: _1) })
def ready = (GC.start; $stdout.syswrite("ready #{$$}\\n"); $stdin.read(1))
def trace = ObjectSpace.trace_object_allocations_start
module Shop; OLD = []; LEAK = []; end
"""
FILL = """def fill
  2000.times { Shop::OLD << "a" * 5000 }
  Integer(ARGV[0]).times { Shop::LEAK << "b" * 5000 }
end
"""
LINE_OF_LEAK = 8


def script(ruby, text, name="shop.rb"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(PRELUDE + text)
    return ruby.executable, "--disable-gems", name


def growth(*sources, name="Shop", section="holders"):
    changes = report("diff", *sources)
    [row] = [row for row in changes[section] if row["name"] == name]
    return row["allocated_at"], " ".join(changes["notes"])


def test_memory_that_replaces_untraced_memory_is_not_growth(debian_ruby):
    run(*script(debian_ruby, FILL + """2000.times { Shop::OLD << "a" * 5000 }
        trace; $traced = Object.new; dump("1.json")
        Shop::OLD.clear; fill; dump("2.json")
        Shop::OLD.clear; fill; dump("3.json")"""), 200)
    sites, notes = growth("1.json", "2.json")
    assert sites == [] and "has replaced memory" in notes

    gcwhy("export", "2.json", "-o", "2.db", "--strings")
    for older in "2.json", "2.db":
        sites, _ = growth(older, "3.json")
        assert sites[0]["line"] == LINE_OF_LEAK and sites[0]["share"] > 0.99


@pytest.mark.parametrize("name, edit", [("1/shop.rb", "\n" * 3), ("2/shop.rb", "")])
def test_a_moved_line_is_not_blamed(debian_ruby, name, edit):
    text = FILL + "trace; fill; dump(ARGV[1])"
    run(*script(debian_ruby, text, "1/shop.rb"), 0, "1.json")
    run(*script(debian_ruby, edit + text, name), 200, "2.json")
    [site], _ = growth("1.json", "2.json")
    assert (site["file"], site["line"]) == (name, None)
    assert site["bytes"] == pytest.approx(200 * 5000, rel=0.02)


def test_sources_of_different_kinds(debian_ruby):
    command = script(debian_ruby, FILL + 'ARGV[1] && trace; fill; dump("1.json"); ready')
    with Process(*command, 0, "traced") as process:
        gcwhy("export", "-p", process.pid, "-o", "traced.db")
    with Process(GCWHY, "run", "--allocations=16K", "--", *command, 500) as process:
        gcwhy("export", "-p", process.pid, "-o", "sampled.db")
    sites, notes = growth("traced.db", "sampled.db", name="Shop::LEAK")
    assert sites is None and "cannot be compared" in notes
    for sources in ("1.json", "traced.db"), ("sampled.db", "1.json"):
        assert "only one source is a heap dump" in refusal("diff", *sources)


def assert_warns(core, reason):
    gcwhy("export", core, "-o", "a.db", status=3)
    for command in ["top", core], ["why", "a.db", "Shop::OLD"], ["diff", "a.db", core]:
        assert reason in " ".join(report(*command, status=3)["warnings"])


def sampled_core(ruby, text):
    command = script(ruby, FILL + f"fill; {text}; ready")
    with Process(GCWHY, "run", "--allocations=16K", "--", *command, 0) as process:
        return process.core()


def test_heap_reports_warn_that_sampling_has_stopped(debian_ruby):
    core = sampled_core(debian_ruby, "$VERBOSE = nil; Ractor.new { 1 }.take")
    assert_warns(core, "sampling stopped: ")


def test_heap_reports_warn_of_a_full_table(debian_ruby):
    interval, untracked_samples = 192, 208  # in struct ring_header; filling a table takes too long
    core = Core(sampled_core(debian_ruby, ""))
    assert core[core.ring.address + interval] == 16 << 10
    core[core.ring.address + untracked_samples] = 7
    assert_warns(core.path, "no room to follow 7 samples")
