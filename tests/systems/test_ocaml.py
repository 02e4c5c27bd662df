"""The newest versions of OCaml, which only Debian's unstable and experimental suites have."""

import pytest

from portable import run_tests
from roots import LIBRARIES, TEST_TOOLS, Root
from support.debuggers import NEWEST_GDB
from support.processes import run

ADD_EXPERIMENTAL_OCAML = """--setup-hook=cd "$1/etc/apt" &&
sed -n 's/ sid / experimental /p' sources.list > sources.list.d/experimental.list &&
printf 'Package: src:ocaml\\nPin: release a=experimental\\nPin-Priority: 900\\n' > preferences"""

SID = Root("sid")
EXPERIMENTAL = Root("sid", (*LIBRARIES, *TEST_TOOLS, "ocaml"), (ADD_EXPERIMENTAL_OCAML,))

# These need what the roots lack: a second GDB, compressors, libgc, or a release that knows 5.4.
LEFT_OUT = (str(NEWEST_GDB), "test_packed_cores", "test_huge_reservations", "test_compatibility")


@pytest.mark.parametrize("version, root", [("5.4", SID), ("5.5", EXPERIMENTAL)], ids=["5.4", "5.5"])
def test_every_test_of_ocaml(version, root):
    """The names of cases have the version. Tests of source types run on Debian's OCaml alone."""
    installed = run(*root.launcher(), "ocamlopt", "-version").stdout.strip()
    if not installed.startswith(f"{version}."):
        pytest.skip(f"that suite of Debian has OCaml {installed} instead of {version}")
    cases = " and not ".join([f"({version}- or test_source_names or test_typed_values)", *LEFT_OUT])
    run_tests(root.launcher(), ocamls=["/usr"], selection=("-k", cases))
