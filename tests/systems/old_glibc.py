"""conda-forge's runtimes, which need only glibc 2.17, set up to run on an old glibc."""

import shutil
import subprocess
from dataclasses import dataclass

import pytest

from overlays import link_tree, overlay_ocaml, write_script
from support.builds import CACHE, cached_build
from support.glibc import glibc_of
from support.processes import run


def sysroot(version):
    """conda-forge repacks the glibc of AlmaLinux or Rocky Linux 8 and 9."""
    prefix = CACHE / f"sysroot_linux-64-{version}"
    if not prefix.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                        f"sysroot_linux-64={version}"])
    if not prefix.exists():
        pytest.skip(f"glibc {version} cannot be had from conda-forge")
    return prefix / "x86_64-conda-linux-gnu" / "sysroot"


@dataclass(frozen=True)
class Glibc:
    version: str
    debian_release: str = ""

    def __str__(self):
        return f"glibc-{self.version}"

    @property
    def libraries(self):
        if self.debian_release:
            return glibc_of(self.debian_release)
        return sysroot(self.version) / "lib64"

    @property
    def loader(self):
        return self.libraries / "ld-linux-x86-64.so.2"

    @property
    def cc(self):
        """Links against the oldest glibc, and runs on this one."""
        oldest = sysroot("2.28")
        command = ["/usr/bin/cc", f"--sysroot={oldest}", f"-B{oldest}/usr/lib64", "-pthread",
                   f"-L{oldest}/usr/lib64", f"-L{oldest}/lib64", "-Wl,--no-as-needed,-ldl",
                   f"-Wl,--dynamic-linker={self.loader},--disable-new-dtags",
                   f"-Wl,-rpath={self.libraries}"]
        return cached_build({}, command, lambda place: write_script(place / "cc", *command)) / "cc"

    def ocaml(self, base):
        def fill(prefix):
            overlay_ocaml(base, prefix, self.cc)
            self._relink(base.prefix, "bin/ocamlrun", prefix)

        return self._installation(base, fill)

    def ruby(self, base):
        def fill(prefix):
            self._relink(base.prefix, "bin/ruby", prefix)
            (prefix / "lib").symlink_to(base.prefix / "lib")

        return self._installation(base, fill)

    def libgc(self, base):
        def fill(prefix):
            link_tree(base.prefix, prefix)
            write_script(prefix / "bin/libc-cc", self.cc)

        return self._installation(base, fill)

    def _installation(self, base, fill):
        if not base.is_installed:
            pytest.skip(f"{base.prefix.name} is missing; `./dev test` installs it")
        return cached_build({}, [self.cc, base], lambda place: fill(place / "prefix")) / "prefix"

    def _relink(self, base, program, prefix):
        (prefix / "bin").mkdir(parents=True, exist_ok=True)
        run("patchelf", "--set-interpreter", self.loader, "--force-rpath", "--set-rpath",
            f"{self.libraries}:{base}/lib", base / program, "--output", prefix / program)
