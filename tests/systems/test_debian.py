"""Other Debian releases, with their own runtimes and C library."""

import pytest

from portable import run_tests
from roots import Root


@pytest.mark.parametrize("root", [Root("trixie"), Root("sid")], ids=str)
def test_runtimes(root):
    run_tests(root.launcher(), ocamls=["/usr"], rubies=["/usr"], libgcs=["/usr"])
