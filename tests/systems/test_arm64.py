"""gcwhy itself on arm64: recording, attaching, the GDB commands and the package."""

import pytest

from arm64 import DEBIAN_12, DEBIAN_13, OLD_PROCESSOR, cross_compile
from portable import pytest_command, require_success

HOURS = 3600
VARIABLES = ["GCWHY_TEST_TIMEOUT=900"]
GDB_TESTS = ["every_report_on_a_core", "ocaml_to_the_word", "native_functions_under_libgc",
             "a_c_function_of_ruby", "breakpoints_give_the_recorders", "break_stops_at_each"]

each_guest = pytest.mark.parametrize("guest", [DEBIAN_12, DEBIAN_13], ids=str)


def run_tests(guest, *selection, **options):
    command = pytest_command(["/usr"], ["/usr"], ["/usr"], selection, cross_compile())
    require_success(guest.run("env", *VARIABLES, *command, timeout=4 * HOURS, **options))


@each_guest
def test_runtimes(guest):
    run_tests(guest, "-m", "portable")


@each_guest
def test_gdb(guest):
    run_tests(guest, "-k", f"({' or '.join(GDB_TESTS)}) and not gdb-18")


def test_the_package():
    run_tests(DEBIAN_12, "-k", "test_package.py and test_the_deb")


def test_the_attach_soak():
    run_tests(DEBIAN_12, "-k", "test_soak", processor=OLD_PROCESSOR)
