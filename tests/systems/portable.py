"""Repeats end-to-end tests on other installations of the runtimes."""

import subprocess

from support.gcwhy import BUILD, ROOT


def run_tests(launcher=(), ocamls=(), rubies=(), libgcs=(), selection=("-m", "portable"),
              build=BUILD):
    """Each list has the prefixes of installations. `selection` has arguments for pytest."""
    prefixes = {"GCWHY_OCAMLS": ocamls, "GCWHY_RUBIES": rubies, "GCWHY_LIBGCS": libgcs}
    variables = [f"{name}={':'.join(map(str, each))}" for name, each in prefixes.items()]
    result = subprocess.run([*launcher, "env", "CI=1", f"GCWHY_BUILD_DIR={build}", *variables,
                             "/usr/bin/python3", "-B", "-m", "pytest", "-q", "-rfE",
                             ROOT / "tests/e2e", *selection], stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    assert result.returncode == 0 and " passed" in result.stdout.splitlines()[-1]
