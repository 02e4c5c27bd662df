"""Reading a forked worker leaves the pages that it shares with its parent shared."""

import re
from pathlib import Path

import pytest

from support.gcwhy import gcwhy, gdb, report
from support.processes import Process

WORKER = """$shared = Array.new(40_000) { |index| [index.to_s * 200] }
    GC.start
    GC.disable
    if fork
      Process.wait
    else
      $own = Array.new(5000) { "y" * 1000 }
      Probe.fact("shared", "bytes", $shared.sum { |(text)| text.bytesize })
      Probe.ready
    end"""


def shared_kib(pid):
    return int(re.search(r"Shared_Dirty: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])


@pytest.fixture
def worker(debian_ruby):
    with Process(*debian_ruby.evaluate(WORKER)) as process:
        before = shared_kib(process.pid)
        assert before * 1024 > process.facts["shared"]["bytes"]
        yield process
        assert shared_kib(process.pid) > before * 0.98


def test_a_heap_of_shared_and_private_pages_is_read_whole(worker):
    rows = report("top", "-p", worker.pid)["holders"]
    counts = {row["name"]: row["retained_count"] for row in rows}
    assert (counts["$shared"], counts["$own"]) == (1 + 2 * 40_000, 1 + 5000)


def test_every_command_leaves_them_shared(worker):
    for command in (["stats"], ["stack"], ["heap"], ["verify"],
                    ["export", "-o", "h.db", "--strings"],
                    ["record", "--heap", "--duration", "50ms"], ["sites"]):
        gcwhy(*command, "-p", worker.pid)


@pytest.mark.unsanitized
def test_gdb_leaves_them_shared(worker):
    [top] = gdb(["gc-top"], "-p", worker.pid)
    assert "$shared" in top
