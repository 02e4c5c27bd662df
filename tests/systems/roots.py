"""Root directories of other Debian releases, made once and entered with chroot."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from support.builds import cached_build
from support.gcwhy import BUILD, ROOT
from support.glibc import debian_mirror

LIBRARIES = ("libdw-dev", "libelf-dev", "libsqlite3-dev", "libjansson-dev", "libglib2.0-dev",
             "libiberty-dev", "libarchive-dev", "zlib1g-dev", "libprotobuf-c-dev", "libyajl-dev")
TEST_TOOLS = ("build-essential", "gdb", "python3-pytest", "procps")
RUNTIMES = ("ocaml", "ruby", "libgc-dev")
ACCEPT_OLD_INDEX = '--aptopt=Acquire::Check-Valid-Until "false"'

# The mounts are in a namespace of their own, so they end with the command.
ENTER = """root=$1; shift
while [ "$1" != -- ]; do mkdir -p "$root$1" && mount --rbind "$1" "$root$1" || exit; shift; done
shift; exec chroot "$root" "$@" """


def bootstrap(system, place, *options):
    """Has mmdebstrap fill place/root with the system's Debian release, or skips the test."""
    shutil.rmtree(place / "root", ignore_errors=True)
    result = subprocess.run(
        ["mmdebstrap", *options, system.release, place / "root", debian_mirror()],
        stderr=subprocess.PIPE, text=True)
    if result.returncode:
        pytest.skip(f"Debian {system} cannot be had:\n{result.stderr[-1000:]}")


@dataclass(frozen=True)
class Root:
    release: str
    packages: tuple = (*LIBRARIES, *TEST_TOOLS, *RUNTIMES)
    options: tuple = ()  # for mmdebstrap

    def __str__(self):
        return self.release

    @property
    def path(self):
        if os.geteuid() != 0:
            pytest.skip(f"only root can enter Debian {self}")
        return cached_build({}, [self], self._bootstrap) / "root"

    def _bootstrap(self, place):
        bootstrap(self, place, "--mode=unshare", "--variant=apt",
                  "--include", ",".join(self.packages), ACCEPT_OLD_INDEX, *self.options)

    def launcher(self, *shared):
        """Runs a command inside. The source, the build and `shared` keep their paths there."""
        return ["unshare", "--mount", "sh", "-c", ENTER, "-", self.path,
                "/proc", "/dev", "/sys", ROOT, BUILD, *shared, "--"]
