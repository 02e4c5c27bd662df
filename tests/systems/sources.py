"""Debian's source packages, unpacked without Debian's patches."""

import shutil
import subprocess

import pytest

from support.glibc import debian_mirror
from support.processes import run


def unpack_source(package, release, place):
    """Returns the directory of the upstream source, inside `place`."""
    (place / "sources.list").write_text(f"deb-src {debian_mirror()} {release} main\n")
    (place / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    options = [f"-oDir::Etc::SourceList={place}/sources.list", "-oDir::Etc::SourceParts=-",
               f"-oDir::State::Lists={place}/lists", f"-oDir::Cache={place}"]
    for action in (["update"], ["source", "--download-only", "--only-source", package]):
        result = subprocess.run(["apt-get", *options, *action], cwd=place, capture_output=True,
                                text=True)
        if result.returncode:
            pytest.skip(f"the source of {package} in Debian {release} cannot be had:\n"
                        f"{result.stderr[-1000:]}")
    shutil.rmtree(place / "source", ignore_errors=True)
    run("dpkg-source", "--skip-debianization", "-x", *place.glob("*.dsc"), "source", cwd=place)
    return place / "source"
