"""The classes, values, fibers and functions of a Crystal program, in each kind of build."""

import json
import re
from pathlib import Path

import pytest

from support.builds import cached_build
from support.gcwhy import DATABASE, census, gcwhy, gdb, record, report, total
from support.processes import Process, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("debian_libgc")]

SOURCE = Path(__file__).resolve().parents[1] / "programs" / "crystal" / "depot.cr"
FLAGS = {"debug": ["--debug"], "default": [], "release": ["--release"]}
MANIFEST = "*Depot::manifest<Int32>:String"
every_build = pytest.mark.parametrize("build", FLAGS)


def line_of(remark):
    [number] = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if line.endswith(f"# {remark}")]
    return number


@pytest.fixture
def depot(tool):
    def compiled(build):
        command = [tool("crystal"), "build", *FLAGS[build], SOURCE.name]
        return cached_build(
            {SOURCE.name: SOURCE.read_bytes()}, [command, run(command[0], "--version").stdout],
            lambda place: run(*command, cwd=place, env={"CRYSTAL_CACHE_DIR": "cache"})) / "depot"

    return compiled


def show(process, fact, *options):
    address = hex(process.facts["depot"][fact])
    return gcwhy("show", "-p", process.pid, address, *options).stdout.strip()


@pytest.mark.parametrize("build", ["debug", "default"])
def test_classes_have_the_programs_own_counts(depot, build):
    with Process(depot(build)) as process:
        types, facts = census(process.core(), "--limit", 0), process.facts["depot"]
    assert types["Depot::Parcel"]["count"] == facts["parcels"]
    assert types["Depot::Crate"]["count"] == facts["crates"] + 1  # the sample has one
    assert types["Array(Int64)"]["count"] == types["Array(Int64) buffer"]["count"] == 70
    assert types["Array(Int32) buffer"]["count"] == 24 + 1


def test_show_prints_what_inspect_does(depot):
    with Process(depot("debug")) as process:
        inspected = re.search("^inspect (.*)$", process.output, re.M)[1]
        expected = inspected.replace("@count_or_class=Depot::Crate", "@count_or_class=?")
        assert show(process, "sample", "--depth", 9) == expected
        path = gcwhy("why", "-p", process.pid, hex(process.facts["depot"]["note"])).stdout
    assert re.findall(r"^@\w+", path, re.M) == ["@entries", "@notes", "@buffer"]


@every_build
def test_strings_are_known_in_every_build(depot, build):
    with Process(depot(build)) as process:
        note = "to p0" + "x" * 300
        assert show(process, "note", "--limit", 40) == f'"{note}"'
        rows = report("sql", "-p", process.pid, "SELECT * FROM strings WHERE address = "
                      f"{process.facts['depot']['note']}")["rows"]
    assert [bytes.fromhex(row["content"]).decode() for row in rows] == [note]


@every_build
def test_fibers_hold_their_stacks_and_closures(depot, build):
    with Process(depot(build)) as process:
        core = process.core()
    holders = report("top", core)["holders"]
    guards, watchers, parcels = holders[:3]
    assert guards["name"] == f"fibers in Depot.guard (depot.cr:{line_of('waits')})"
    assert 40 * 160_000 <= guards["retained_size"] < 41 * 160_000
    assert re.fullmatch(rf"fibers in proc.* \(depot.cr:{line_of('watches')}\)", watchers["name"])
    assert 29 * 80_000 <= watchers["retained_size"] < 31 * 80_000  # a stale word may share one
    assert "Depot::Shelf::parcels" in parcels["name"]
    assert "unknown" not in [holder["kind"] for holder in holders]
    assert report("heap", core)["memory"]["stack_size"] >= 70 * 4096

    gcwhy("export", core, "-o", "heap.db")
    for source in core, "heap.db":
        groups = report("stack", source)["fibers"]
        assert [(group["count"], next(frame["line"] for frame in group["frames"]
                                      if frame["file"].endswith("depot.cr")))
                for group in groups[:2]] == [(40, line_of("waits")), (30, line_of("watches"))]
    assert "40 suspended fibers, such as 0x" in gcwhy("stack", core).stdout


def test_a_damaged_list_of_fibers_leaves_their_objects_uncertain(depot):
    with Process(depot("default")) as process:
        process.advance()
        holders = report("top", "-p", process.pid)["holders"]
        assert "fibers are missing" in gcwhy("stack", "-p", process.pid, status=3).stderr
        # Unwinding every fiber would lengthen the stop of a command that does not list them.
        assert report("stats", "-p", process.pid)["warnings"] == []
    assert total(holders, "retained_size", kind="unknown") >= 39 * 160_000
    assert total(holders, "retained_size", kind="fiber") == 0


@every_build
def test_the_site_is_the_programs_own_line(depot, build):
    record(depot(build))
    sites = report("sites", DATABASE)["sites"]
    assert (sites[0]["function"], sites[0]["line"]) == ("Depot.manifest", line_of("hot"))
    for name in "Depot.manifest", MANIFEST:
        under = report("sites", DATABASE, "--under", name)["sites"]
        assert total(under, "collections") == total(sites, "collections", function="Depot.manifest")


@pytest.mark.parametrize("build, given, recorded", [("default", "tidy", "Depot.tidy"),
                                                    ("release", "Depot.tidy", "tidy")])
def test_under_suggests_the_name_that_the_build_has(depot, build, given, recorded):
    record(depot(build))
    assert f"Did you mean {recorded}?" in gcwhy("sites", DATABASE, "--under", given).stdout
    assert total(report("sites", DATABASE, "--under", recorded)["sites"], "collections") == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["Depot.manifest", MANIFEST])
def test_gc_measure_takes_a_name_or_a_symbol(depot, name):
    *_, totals = gdb([f"gc-measure {name}", "run < /dev/null > /dev/null", "gc-measure --json"],
                     depot("default"))
    [row] = json.loads(totals)["functions"]
    assert (row["function"], row["calls"]) == ("Depot.manifest", 300)
