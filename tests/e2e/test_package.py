"""The .deb and an install from a clone, as a user who has neither the checkout nor root."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.gcwhy import BUILD, GCWHY, ROOT, gcwhy, total
from support.processes import facts_in, run

pytestmark = pytest.mark.unsanitized
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=$PWD"

# The program waits for its standard input to end, and GDB takes its core before that.
SESSION = """
    cd home
    gcwhy record -- ./culprits < /dev/null > recorded 2> /dev/null
    gcwhy sites gcwhy.db --json > sites.json
    gcwhy export gcwhy.db -o page.html
    gdb -nx -batch -ex 'break caml_sys_exit' -ex 'break exit' -ex run -ex 'gcore core' \\
        -iex 'set breakpoint pending on' -iex 'set exec-wrapper gcwhy run --' \\
        ./culprits < /dev/null > ran
    $GDB -batch -ex 'pipe gc-sites --json | cat > core.json' -ex gc-stats ./culprits core > stats
    man gcwhy > man
"""


def in_private_system(script):
    """What it does to /usr, /etc and /var is seen by no other process, and ends with it."""
    if os.geteuid() != 0 or run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("installing in a private mount namespace needs root")
    os.mkdir("layers")
    return run("unshare", "--mount", "bash", "-euxc", f"""
        mount -t tmpfs none layers
        for top in usr etc var; do
            mkdir layers/$top layers/$top.work
            mount -t overlay none /$top \\
                -o lowerdir=/$top,upperdir=$PWD/layers/$top,workdir=$PWD/layers/$top.work
        done
        for checkout in {shlex.join(map(str, [BUILD, ROOT]))}; do
            mount -t tmpfs none "$checkout"
        done
        export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
        {script}""")


@pytest.fixture
def home(debian, directory, tool):
    tool("man")
    os.mkdir("home")
    shutil.copy(debian.program("culprits"), "home")
    shutil.chown("home", os.geteuid() or 65534)
    directory.chmod(0o755)
    Path("session").write_text(SESSION)
    return Path("home")


def assert_session_worked(home):
    for output, sites in ("recorded", "sites.json"), ("ran", "core.json"):
        minor = facts_in((home / output).read_text())["total"]["minor"]
        assert total(json.loads((home / sites).read_text())["sites"], "minor") == minor
    assert "minor_collections" in (home / "stats").read_text()
    assert (home / "gcwhy.db").stat().st_uid == 65534
    assert "gcwhy export" in (home / "man").read_text()


def test_the_deb(home, tool):
    tool("dpkg-shlibdeps")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    [deb] = Path().glob("gcwhy_*.deb")
    in_private_system(f"""
        dpkg --force-unsafe-io --no-triggers -i {deb}
        {AS_NOBODY} GDB=gdb sh -e session
        env -u PYTHONDONTWRITEBYTECODE gdb -batch -ex 'help gc-stats'
        test -f /usr/share/bash-completion/completions/gcwhy
        readelf -d /usr/bin/gcwhy /usr/lib/gcwhy/*.so > dynamic
        dpkg --force-unsafe-io --no-triggers -r gcwhy
        test ! -e /usr/share/gcwhy
        gdb -batch -ex 'print 1' > after 2>&1""")
    assert_session_worked(home)
    assert Path("after").read_text() == "$1 = 1\n"

    depends = re.findall(r"(?:^|, )(\S+)", run("dpkg-deb", "-f", deb, "Depends").stdout)
    dynamic = Path("dynamic").read_text()
    assert str(BUILD) not in dynamic
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) - {"libgcwhy.so"}
    triplet = run("cc", "-print-multiarch").stdout.strip()
    owners = run("dpkg", "-S", *(f"*/lib/{triplet}/{name}" for name in needed)).stdout
    assert set(depends) == set(re.findall(r"^[^:]+", owners, re.M))


@pytest.mark.slow
def test_an_install_from_a_clone(home, tool):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    run(tool("git"), "-c", "safe.directory=*", "clone", "-q", ROOT.as_uri(), "clone")
    run("cmake", "-S", "clone", "-B", "clone/build", "-DCMAKE_BUILD_TYPE=None")  # the quickest
    run("cmake", "--build", "clone/build", "--parallel", os.cpu_count())
    run("cmake", "--install", "clone/build", "--prefix", home / ".local")
    shutil.rmtree("clone")
    in_private_system(f"{AS_NOBODY} PATH=$PWD/home/.local/bin:$PATH GDB='gcwhy gdb' sh -e session")
    assert_session_worked(home)


def test_the_man_page_has_every_command_and_option(tool):
    result = run(tool("man"), "--warnings", "-l", BUILD / "inspector/package/gcwhy.1.gz",
                 env={"MANWIDTH": "400", "LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    for name in re.findall(r"^  ([a-z]+) +[A-Z]", gcwhy("help").stdout, re.M):
        text = gcwhy("help", name).stdout
        for wanted in re.findall(r"^(?:Usage: |Example: )(.*)", text, re.M) + \
                re.findall(r"--[a-z-]+", text):
            assert wanted in result.stdout


@pytest.mark.parametrize("line, expected", [
    ("s", "show sites sql stack stats"), ("help he", "heap help"), ("sites core --sk", "--skip"),
    ("sites --by ", "caller cause function line process stack"),
    ("allocs --sort ", "allocated live promoted"),
    ("export --format ", "folded html pprof sqlite trace"), ("top --runtime r", "ruby"),
    ("export --profile = l", "live"), ("record --h", "--heap --heap-at --heap-every --help"),
    ("record -- ./server --h", ""), ("sites --limit ", ""), ("export -o ", "")])
def test_bash_completion(line, expected):
    words = ["gcwhy", *line.split(" ")]
    result = run("bash", "-c", f"""
        compopt() {{ :; }}  # it works only while readline completes
        . {shlex.quote(str(ROOT))}/inspector/package/completion.sh
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _gcwhy {shlex.join([str(GCWHY), words[-1], words[-2]])}
        echo "${{COMPREPLY[@]}}" """)
    assert sorted(result.stdout.split()) == expected.split() and result.stderr == ""
