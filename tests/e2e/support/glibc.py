"""The program that exercises malloc, and the glibc of other Debian releases to run it on."""

from pathlib import Path

from support.boehm import DEBIAN_LIBGC
from support.builds import cached_build
from support.processes import Process, run

# Fixes what depends on the version or the machine: the caches' depth and the number of arenas.
TUNABLES = "glibc.malloc.tcache_count=7:glibc.malloc.arena_max=16"


def mallocs(*arguments, libgc=DEBIAN_LIBGC, flags=()):
    return Process(libgc.program("mallocs.c", flags=flags), *arguments,
                   env={"GLIBC_TUNABLES": TUNABLES})


def debian_mirror():
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)",
               "Label: Debian").stdout.split()[0]


def private_apt(place, kind, release):
    """An apt-get command for one release, with its lists in `place`. `kind` is deb or deb-src."""
    (place / "sources.list").write_text(f"{kind} {debian_mirror()} {release} main\n")
    (place / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    return ["apt-get", f"-oDir::Etc::SourceList={place}/sources.list", "-oDir::Etc::SourceParts=-",
            f"-oDir::State::Lists={place}/lists", f"-oDir::Cache={place}"]


def glibc_of(release):
    """Unpacks a release's libc6 from this machine's Debian mirror, and returns its directory."""
    def unpack(place):
        apt = private_apt(place, "deb", release)
        run(*apt, "update")
        run(*apt, "download", f"libc6/{release}", cwd=place)
        run("dpkg-deb", "-x", *place.glob("libc6_*.deb"), place)

    [libc] = Path(cached_build({}, ["libc6", release], unpack)).glob("**/lib/*/libc.so.6")
    return libc.parent


def flags_for_glibc_of(release):
    libraries = glibc_of(release)
    [loader] = libraries.glob("ld-linux*")
    return [f"-Wl,--dynamic-linker={loader},-rpath={libraries}"]
