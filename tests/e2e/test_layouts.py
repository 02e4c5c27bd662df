"""The built-in offsets equal those of each compiler's own headers."""

from support.gcwhy import ROOT
from support.processes import run

PROGRAMS = ROOT / "tests" / "programs"


def test_offsets_match_the_headers(native):
    run("cc", "-I", ROOT, "-I", native.ocaml.library, "-o", "layouts", PROGRAMS / "layouts.c",
        ROOT / "core_reader" / "ocaml" / "layout.c")
    lines = run("./layouts", native.ocaml.version).stdout.splitlines()
    checks = [line.split("\t") for line in lines]
    assert len(checks) > 20
    assert [name for name, ours, theirs in checks if ours != theirs] == []
