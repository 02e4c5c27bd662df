"""Programs that are linked or laid out in other ways than usual."""

import re
import shutil
from dataclasses import replace

import pytest

from support.cores import Core
from support.gcwhy import DATABASE, gcwhy, refusal, report, scalar, under_run
from support.processes import Process, run
from support.ruby import SOURCES as RUBY_SOURCES
from support.subjects import Subject, answers

LINKINGS = {"non-PIE": ["-no-pie"], "static": ["-static", "-w"], "lld": ["-fuse-ld=lld"]}


def link_ruby(flags):
    if "-static" in flags:
        pytest.skip("neither Debian nor conda-forge has a static libruby")
    run("cc", *flags, RUBY_SOURCES / "main.c", "-lruby-3.1", "-o", "app")


@pytest.mark.parametrize("flags", LINKINGS.values(), ids=LINKINGS)
def test_other_linkings(subject, flags, tool):
    if "-fuse-ld=lld" in flags:
        tool("ld.lld")
    if subject.language == "Ruby":
        link_ruby(flags)
    elif subject.language == "OCaml":
        compiler = replace(subject.runtime, flags=("-g", "-ccopt", " ".join(flags)))
        shutil.copy(compiler.program("doomed"), "app")
    else:
        libgc = replace(subject.runtime, is_static="-static" in flags)
        shutil.copy(libgc.program("doomed.c", flags=flags), "app")
    is_recorded = "-static" not in flags
    with (under_run if is_recorded else Process)("./app", *subject.arguments) as process:
        subject.assert_finds_kept(report("top", "-p", process.pid, "--limit", 0), process.facts)
        core = process.core()
    subject.assert_finds_kept(report("top", core, "--limit", 0), process.facts)
    assert not is_recorded or "doomed" in gcwhy("sites", core).stdout


def test_a_module_in_many_static_blocks(native):
    """Flambda gives each value at the top level a block of its own, or several."""
    with Process(native.program("scattered")) as process:
        core = process.core()
    holders = report("top", core)["holders"]
    assert [row["retained_size"] for row in holders[:2]] == \
        [process.facts[name]["bytes"] for name in ("larger", "smaller")]
    assert holders[1]["kind"] == "global" and report("verify", core)["faults"] == []


@pytest.mark.parametrize("language", ["OCaml", "Ruby"])
def test_two_runtimes(debian, debian_ruby, debian_libgc, language):
    guest = shutil.copy(debian_libgc.program("doomed.c", flags=["-shared", "-fPIC", "-DIS_GUEST"]),
                        "doomed.so")
    if language == "Ruby":
        host = Subject(language, debian_ruby)
        command = [host.executable, f"-r./{guest}", *host.arguments]
    else:
        library = debian_libgc.program("doomed.c", flags=["-shared", "-fPIC", "-DIS_GUEST"])
        flags = ("-g", "-ccopt", "-Wl,--no-as-needed", "-cclib", str(library))
        host = Subject(language, replace(debian, flags=flags))
        command = host.command()
    with under_run(*command) as process:
        core = process.core()
    answer = report("top", core, "--limit", 0)
    host.assert_finds_kept(answer, process.facts)
    assert "--runtime boehm" in " ".join(answer["notes"])
    Subject("libgc", debian_libgc).assert_finds_kept(report("top", core, "--runtime", "boehm"),
                                                     process.facts)
    assert "Record the program with --runtime boehm" in refusal("sites", core, "--runtime=boehm")
    absent = "ruby" if language == "OCaml" else "ocaml"
    assert f"no {absent} runtime" in refusal("top", core, "--runtime", absent)
    assert "perl" in refusal("top", core, "--runtime", "perl", status=2)


def test_the_second_runtime_can_be_recorded(debian, debian_libgc):
    library = debian_libgc.program("doomed.c", flags=["-shared", "-fPIC", "-DIS_GUEST"])
    compiler = replace(debian, flags=("-g", "-ccopt", "-Wl,--no-as-needed", "-cclib", str(library)))
    gcwhy("record", "--runtime", "boehm", "--", compiler.program("doomed"))
    assert scalar("SELECT runtime FROM processes") == "boehm"
    assert re.search(r"^gc_no ", gcwhy("stats", DATABASE).stdout, re.M)


def test_more_than_65535_segments(subject, core):
    expected = answers(core)
    Core(core).split_segments(70_000)
    assert re.search(r"program headers:\s+65535 \(\d{5,}\)", run("readelf", "-h", core).stdout)
    assert answers(core) == expected


def test_huge_reservations(subject, debian_libgc, kernel_cores):
    reserves = debian_libgc.program("reserves.c", flags=["-shared", "-fPIC", "-Wl,--as-needed"])
    with Process(*subject.command(), env={"LD_PRELOAD": str(reserves)}) as process:
        live = report("top", "-p", process.pid, "--limit", 0, "--memory", "300M")
        core = process.crash()
    assert core.stat().st_size > 4 << 30 and "Memory was short" not in str(live["notes"])
    for answer in live, report("top", core, "--limit", 0):
        subject.assert_finds_kept(answer, process.facts)
