"""A runtime's static variables are found by their symbols, then by DWARF, and last in its code."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from support.gcwhy import report, values_by_name
from support.processes import Process, run
from support.subjects import Subject

# For OCaml 4 and 5, by has_domains: a function, and the static variable that it uses.
OCAML_VARIABLES = {False: ("caml_final_do_roots", "finalisable_first"),
                   True: ("caml_accum_orphan_heap_stats", "pool_freelist")}


def erase_function(program, function):
    """Overwrites a function's code with zeros."""
    size = re.search(rf" (\w+) T {function}$", run("nm", "-S", program).stdout, re.M)[1]
    listing = run("objdump", "-F", f"--disassemble={function}", program).stdout
    with Path(program).open("r+b") as file:
        file.seek(int(re.search(rf"<{function}> \(File Offset: (\w+)\):", listing)[1], 16))
        file.write(bytes(int(size, 16)))


def test_an_ocaml_variable_is_found_without_the_code_that_uses_it(native):
    function, variable = OCAML_VARIABLES[native.ocaml.has_domains]
    with_id = replace(native, flags=("-g", "-ccopt", "-Wl,--build-id"))  # so that it may be edited
    shutil.copy(with_id.program("doomed"), "app")
    with Process("./app") as process:
        core = process.core()
    erase_function("app", function)

    def assert_is_found():
        answer = report("top", core)
        assert answer["warnings"] == []
        Subject("OCaml", native).assert_finds_kept(answer, process.facts)

    assert_is_found()
    if native.ocaml.has_domains and not native.ocaml.is_debian:  # Debian's runtime has no DWARF
        run("objcopy", f"--strip-symbol={variable}", "app")
        assert_is_found()
    run("strip", "app")
    assert variable in " ".join(report("top", core, status=3)["warnings"])


def test_a_programs_own_variable_is_not_taken_for_the_runtimes(debian):
    """`started` is also the name of the flag that says that Gc.Memprof is in use."""
    alias = "-Wl,--defsym=started=caml_percent_free"
    with Process(replace(debian, flags=("-g", "-ccopt", alias)).program("doomed")) as process:
        assert report("top", "-p", process.pid)["warnings"] == []


def test_a_libgc_variable_is_found_without_its_accessor(static_libgc):
    shutil.copy(static_libgc.program("doomed.c"), "app")
    erase_function("app", "GC_get_rate")
    with Process("./app") as process:
        core = process.core()
    assert values_by_name(report("stats", core)["settings"], ["rate"]) == {"rate": 10}
    run("objcopy", "--strip-symbol=GC_rate", "app")
    assert "rate" not in [row["name"] for row in report("stats", core)["settings"]]
