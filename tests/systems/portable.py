"""Repeats end-to-end tests on other installations of the runtimes."""

import subprocess

from support.gcwhy import BUILD, ROOT


def pytest_command(ocamls, rubies, libgcs, selection, build):
    """Each list has the prefixes of installations. `selection` has arguments for pytest."""
    prefixes = {"GCWHY_OCAMLS": ocamls, "GCWHY_RUBIES": rubies, "GCWHY_LIBGCS": libgcs}
    variables = [f"{name}={':'.join(map(str, each))}" for name, each in prefixes.items()]
    return ["env", "CI=1", f"GCWHY_BUILD_DIR={build}", *variables,
            "/usr/bin/python3", "-B", "-m", "pytest", "-q", "-rfE", ROOT / "tests/e2e", *selection]


def require_success(result):
    print(result.stdout)
    assert result.returncode == 0 and " passed" in result.stdout.splitlines()[-1]


def run_tests(launcher=(), ocamls=(), rubies=(), libgcs=(), selection=("-m", "portable")):
    command = pytest_command(ocamls, rubies, libgcs, selection, BUILD)
    require_success(subprocess.run([*launcher, *command], stdout=subprocess.PIPE, text=True))
