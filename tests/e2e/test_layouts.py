"""The built-in offsets equal the runtimes' own, and a runtime without a table is read by those."""

import os
import re
import shutil
from dataclasses import replace

import pytest

from support.gcwhy import ROOT, gcwhy, refusal, report, values_by_name
from support.processes import Process, run
from support.subjects import Subject

PROGRAMS = ROOT / "tests" / "programs"


def test_offsets_match_the_headers(native):
    run("cc", "-D_GNU_SOURCE", "-I", ROOT, "-I", native.ocaml.library, "-o", "layouts",
        PROGRAMS / "layouts.c", ROOT / "core_reader" / "ocaml" / "layout.c")
    lines = run("./layouts", native.ocaml.version).stdout.splitlines()
    checks = [line.split("\t") for line in lines]
    assert len(checks) > 20
    assert [name for name, ours, theirs in checks if ours != theirs] == []


def test_offsets_match_the_dwarf(multicore):
    """Where they differ, gcwhy refuses or says that the version is untested."""
    if multicore.ocaml.is_debian:
        pytest.skip("Debian's runtime has no DWARF")
    assert "caml_domain_state" in run("gdb", "-nx", "-batch", multicore.executable("doomed"),
                                      "-ex", "whatis caml_state").stdout
    with Process(multicore.program("doomed")) as process:
        [row] = report("stats", "-p", process.pid)["processes"]
    assert row["runtime_version"] == multicore.ocaml.version


def test_a_running_runtime_with_another_layout_is_not_said_to_be_starting(latest_ocaml):
    alias = "-Wl,--defsym=caml_ml_gc_ramp_up=caml_gc_minor"  # passes for 5.4
    shutil.copy(replace(latest_ocaml, flags=("-ccopt", alias)).program("doomed"), "app")
    run("strip", "app")
    with Process("./app") as process:
        assert "Its runtime has started" in refusal("top", "-p", process.pid)


def as_newer(executable, ocaml):
    """A copy in ./app, whose version string is of a release that gcwhy does not know."""
    release = run(ocaml.tool("ocamlrun"), "-vnum").stdout.strip().encode()
    with open(executable, "rb") as original, open("app", "wb") as copy:
        copy.write(original.read().replace(release + b"\0", b"5.9" + release[3:] + b"\0"))
    os.chmod("app", 0o755)
    return "./app"


def test_a_newer_ocaml_is_read_from_its_dwarf_with_a_note(latest_ocaml):
    newer = as_newer(latest_ocaml.program("doomed"), latest_ocaml.ocaml)
    with Process(newer) as process:
        core = process.core()
    answer = report("top", core)
    Subject("OCaml", latest_ocaml).assert_finds_kept(answer, process.facts)
    assert "untested" in " ".join(answer["notes"])
    assert values_by_name(report("stats", core)["counters"], ["forced_major_collections"]) == \
        {"forced_major_collections": 1}
    gcwhy("export", core, "-o", "heap.db")
    assert "5.6 or later, untested" in gcwhy("top", "heap.db").stdout


def test_a_newer_ocaml_whose_dwarf_disagrees_is_refused(latest_ocaml):
    with Process(as_newer(latest_ocaml.program("doomed"), latest_ocaml.ocaml)) as process:
        core = process.core()
    run("objcopy", "--decompress-debug-sections", "app", "plain")
    for field in "swept_large", "dom_internal":
        with open("plain", "rb") as plain, open("other", "wb") as other:
            other.write(plain.read().replace(f"{field}\0".encode(), f"{field.upper()}\0".encode()))
        assert re.search(f"5.6 or later.*{field}", refusal("top", core, "--exe", "other"))


def test_a_newer_ocaml_that_is_stripped_is_refused_by_name(multicore):
    if not multicore.is_native and multicore.ocaml.version < "5.4":
        pytest.skip("gcwhy finds the version string by a constant of 5.4")
    command = [as_newer(multicore.executable("doomed"), multicore.ocaml),
               *multicore.command("doomed")[1:]]
    run("strip", "app")
    with Process(*command) as process:
        assert re.search("5.6 or later.*no DWARF", refusal("top", process.core()))
    assert "5.6 or later" in gcwhy("record", "--", *command).stderr
