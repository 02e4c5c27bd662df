"""Debian's source packages, unpacked without Debian's patches."""

import shutil
import subprocess

import pytest

from support.glibc import private_apt
from support.processes import run


def unpack_source(package, release, place):
    """Returns the directory of the upstream source, inside `place`."""
    apt = private_apt(place, "deb-src", release)
    for action in (["update"], ["source", "--download-only", "--only-source", package]):
        result = subprocess.run([*apt, *action], cwd=place, capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"the source of {package} in Debian {release} cannot be had:\n"
                        f"{result.stderr[-1000:]}")
    shutil.rmtree(place / "source", ignore_errors=True)
    run("dpkg-source", "--skip-debianization", "-x", *place.glob("*.dsc"), "source", cwd=place)
    return place / "source"
