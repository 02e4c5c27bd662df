"""The built-in offsets equal the runtimes' own, and a runtime without a table is read by those."""

import re
import shutil
from dataclasses import replace

from support.gcwhy import ROOT, gcwhy, refusal, report, values_by_name
from support.processes import Process, run
from support.subjects import Subject

PROGRAMS = ROOT / "tests" / "programs"


def test_offsets_match_the_headers(native):
    run("cc", "-I", ROOT, "-I", native.ocaml.library, "-o", "layouts", PROGRAMS / "layouts.c",
        ROOT / "core_reader" / "ocaml" / "layout.c")
    lines = run("./layouts", native.ocaml.version).stdout.splitlines()
    checks = [line.split("\t") for line in lines]
    assert len(checks) > 20
    assert [name for name, ours, theirs in checks if ours != theirs] == []


def test_offsets_match_the_dwarf(multicore):
    """Where they differ, gcwhy refuses or says that the version is untested."""
    assert "caml_domain_state" in run("gdb", "-nx", "-batch", multicore.executable("doomed"),
                                      "-ex", "whatis caml_state").stdout
    with Process(multicore.program("doomed")) as process:
        [row] = report("stats", "-p", process.pid)["processes"]
    assert row["runtime_version"] == multicore.ocaml.version


def as_newer(compiler):
    """With a symbol that came with OCaml 5.4."""
    alias = "-Wl,--defsym=caml_ml_gc_ramp_up=caml_gc_minor"
    return replace(compiler, flags=("-g", "-ccopt", alias))


def test_a_newer_ocaml_is_read_from_its_dwarf_with_a_note(latest_ocaml):
    newer = as_newer(latest_ocaml)
    with Process(newer.program("doomed")) as process:
        core = process.core()
    answer = report("top", core)
    Subject("OCaml", newer).assert_finds_kept(answer, process.facts)
    assert "untested" in " ".join(answer["notes"])
    assert values_by_name(report("stats", core)["counters"], ["forced_major_collections"]) == \
        {"forced_major_collections": 1}
    gcwhy("export", core, "-o", "heap.db")
    assert "5.4 or later, untested" in gcwhy("top", "heap.db").stdout
    assert "5.4 or later" in gcwhy("record", "--", newer.program("doomed")).stderr


def test_a_newer_ocaml_whose_dwarf_is_missing_or_disagrees_is_refused(latest_ocaml):
    program = as_newer(latest_ocaml).program("doomed")
    app = shutil.copy(program, "app")
    with Process("./app") as process:
        core = process.core()
    run("objcopy", "--decompress-debug-sections", program, "plain")
    with open("plain", "rb") as plain, open("other", "wb") as other:
        other.write(plain.read().replace(b"swept_large\0", b"swept_LARGE\0"))
    assert re.search("5.4 or later.*swept_large", refusal("top", core, "--exe", "other"))
    run("strip", app)
    assert re.search("5.4 or later.*no DWARF", refusal("top", core))
