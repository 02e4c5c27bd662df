"""Other Debian releases, with their own runtimes and C library."""

import json
import shutil
import subprocess

import pytest

from portable import run_tests
from roots import LIBRARIES, Root
from support.gcwhy import ROOT, total
from support.processes import facts_in

BUILD_TOOLS = ("build-essential", "cmake", "pkg-config", "protobuf-c-compiler", "file")

# Puts a private layer over a root, since other tests share the root.
WITH_LAYER = """mkdir "$2" && mount -t tmpfs none "$2" && mkdir "$2/upper" "$2/work" &&
    mount -t overlay none "$1" -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" &&
    shift 2 && exec "$@" """

INSTALL_AND_USE = """
    dpkg --force-unsafe-io -i build/gcwhy_*.deb
    mv build moved
    ocamlopt -g probe_stubs.c probe.ml culprits.ml -o culprits
    gcwhy record -- ./culprits < /dev/null > recorded
    gcwhy sites gcwhy.db --json > sites.json
    gdb -batch -ex 'break caml_do_exit' -ex run -ex gc-stats ./culprits < /dev/null > stats
"""


@pytest.mark.parametrize("root", [Root("trixie"), Root("sid")], ids=str)
def test_runtimes(root):
    run_tests(root.launcher(), ocamls=["/usr"], rubies=["/usr"], libgcs=["/usr"])


def run_inside(root, place, script, outer=()):
    """Returns what the script wrote to stderr."""
    result = subprocess.run([*outer, *root.launcher(place), "sh", "-ec", f'cd "$1"; {script}',
                             "-", place, ROOT], stderr=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize("release", ["trixie"])
def test_the_package_builds_without_warnings_and_works(release, tmp_path):
    builder = Root(release, (*LIBRARIES, *BUILD_TOOLS))
    assert run_inside(builder, tmp_path, 'cmake -S "$2" -B build; make -C build -j$(nproc)') == ""
    run_inside(builder, tmp_path, "cd build; cpack")
    for name in "probe_stubs.c", "probe.ml", "culprits.ml":
        shutil.copy(ROOT / "tests/programs/ocaml" / name, tmp_path)
    root = Root(release)
    run_inside(root, tmp_path, INSTALL_AND_USE,
               ["unshare", "--mount", "sh", "-c", WITH_LAYER, "-", root.path, tmp_path / "layer"])
    sites = json.loads((tmp_path / "sites.json").read_text())["sites"]
    assert total(sites, "minor") == facts_in((tmp_path / "recorded").read_text())["total"]["minor"]
    assert "minor_collections" in (tmp_path / "stats").read_text()
    shutil.rmtree(tmp_path)
