"""The newest versions of OCaml, which only Debian's unstable and experimental suites have."""

import pytest

from portable import run_tests
from roots import LIBRARIES, TEST_TOOLS, Root

ADD_EXPERIMENTAL_OCAML = """--setup-hook=cd "$1/etc/apt" &&
sed -n 's/ sid / experimental /p' sources.list > sources.list.d/experimental.list &&
printf 'Package: src:ocaml\\nPin: release a=experimental\\nPin-Priority: 900\\n' > preferences"""

SID = Root("sid")
EXPERIMENTAL = Root("sid", (*LIBRARIES, *TEST_TOOLS, "ocaml"), (ADD_EXPERIMENTAL_OCAML,))
