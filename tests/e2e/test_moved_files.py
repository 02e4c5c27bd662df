"""A core or a process whose files are elsewhere, gone or replaced."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, gcwhy, gdb, refusal, report, scalar, under_record
from support.processes import TIMEOUT, Process, environment, prctl, run, wait_until
from support.services import recorded_pids
from support.subjects import answers, assert_marked, assert_right_or_marked

PR_CAPBSET_DROP, CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_CHECKPOINT_RESTORE = 24, 19, 21, 40
NOBODY = 65534


def without(*capabilities):
    return lambda: [prctl(PR_CAPBSET_DROP, each) for each in capabilities]


def copy_to_root(process):
    """Links all that the process has mapped into ./root, but for its own files, which it copies."""
    for path in {word for word in Path(f"/proc/{process.pid}/maps").read_text().split()
                 if os.path.isfile(word)}:
        os.makedirs(f"root{os.path.dirname(path)}", exist_ok=True)
        (shutil.copy2 if path.startswith(os.getcwd()) else os.symlink)(path, f"root{path}")


def rebuild(path):
    """Replaces a file with one that differs only in its build id."""
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1])
    Path("new").write_bytes(Path(path).read_bytes().replace(build_id, build_id[::-1]))
    os.replace("new", path)


def test_a_core_from_another_machine(subject):
    library = subject.deploy()
    with subject.start() as process:
        copy_to_root(process)
        core = process.core()
    expected = answers(core)
    for spoil, cause in (rebuild, "has changed"), (os.unlink, "cannot open"):
        spoil(library)
        advised = f"(?s)(?=.*{library})(?=.*{cause}).*--sysroot"
        assert 0 not in assert_right_or_marked(expected, advised, core).values()
    rebuild("app")
    assert re.search("(?s)app.*build id.*--exe", refusal("top", core))
    os.unlink("app")
    assert re.search("(?s)app.*--exe", refusal("top", core))
    assert answers(core, "--sysroot", "root") == expected
    os.rename(f"root{os.getcwd()}/app", "moved")
    assert answers(core, "--sysroot", "root", "--exe", "moved") == expected


@pytest.mark.unsanitized
def test_gdbs_own_sysroot_and_file(subject):
    library = subject.deploy()
    with subject.start() as process:
        copy_to_root(process)
        core = process.core()
    expected = report("top", core)["holders"]
    os.rename("app", "moved")
    for path in library, f"root{os.getcwd()}/app":
        os.unlink(path)
    *_, answer = gdb(["set sysroot root", "file moved", f"core-file {core}", "gc-top --json"])
    assert json.loads(answer)["holders"] == expected and not json.loads(answer)["warnings"]


def test_a_rebuild_that_only_its_time_gives_away(c_subject):
    shutil.copy(c_subject.runtime.program("doomed.c", flags=["-Wl,--build-id=none"]), "app")
    with c_subject.start() as process:
        core = process.core()
    expected = answers(core)
    assert "no build id" in " ".join(report("top", core)["notes"])
    os.utime("app", (core.stat().st_mtime + 1,) * 2)
    assert set(assert_right_or_marked(expected, "no build id", core).values()) == {3}


@pytest.mark.parametrize("way", ["debuglink", "build id"])
def test_a_separate_debug_file(c_subject, way):
    c_subject.deploy()
    with c_subject.start() as process:
        copy_to_root(process)
        core = process.core()
    expected = answers(core)
    app = Path(f"root{os.getcwd()}/app")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", app).stdout)[1]
    debug = app.parent / ".debug/app.debug" if way == "debuglink" else \
        Path(f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", app, debug)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * (way == "debuglink"), app)
    assert answers(core, "--sysroot", "root") == expected
    shutil.copy(c_subject.runtime.program("culprits.c"), debug)
    assert "culprits" not in gcwhy("sites", core, "--sysroot", "root").stdout
    assert c_subject.kept(report("top", core, "--sysroot", "root")) == []


def test_ocamls_symbols_in_a_separate_file(debian):
    hidden = replace(debian, flags=("-g", "-ccopt", "-static -w"))
    shutil.copy(hidden.program("doomed"), "app")
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    with Process("./app") as process:
        core = process.core()
    assert report("top", core)["holders"][0]["retained_size"] == process.facts["kept"]["bytes"]
    os.unlink("app.debug")
    assert "symbols" in refusal("top", core)


def container(*options):
    """A wrapper that gives a command its own copy of ./app and ./lib, with other times."""
    unshare = ["unshare", "--map-root-user", "--mount", *options]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user cannot make namespaces")
    script = 'mount -t tmpfs none "$PWD" && cp -r app lib "$PWD" && cd "$PWD" && exec "$@"'
    return [*unshare, "sh", "-c", script, "-"]


def test_recording_a_child_that_has_other_files_at_the_same_paths(c_subject):
    c_subject.deploy()
    with under_record(*container(), "./app") as process:
        wait_until(lambda: recorded_pids() and scalar("SELECT count(*) FROM gc_sites"))
        assert process.finish() == 0
    found = report("sites", DATABASE)
    assert found["warnings"] == []
    assert any("doomed" in (row["file"] or "") for row in found["sites"])


def test_a_process_in_other_namespaces(subject):
    subject.deploy()
    with subject.start(*container("--pid", "--fork", "--mount-proc")) as process:
        os.unlink("app")
        shutil.rmtree("lib")
        assert process.pid == 1
        pid = Path(f"/proc/{process.child.pid}/task/{process.child.pid}/children").read_text()
        found = answers("-p", pid.strip())
        assert process.finish() == 0
    subject.assert_finds_kept(found, process.facts)
    assert any("doomed" in (row["file"] or "") for row in found["sites"])


@pytest.mark.parametrize("spoil", [os.unlink, rebuild], ids=["deleted", "upgraded"])
def test_a_process_whose_files_were_replaced(subject, spoil):
    library = subject.deploy()
    with subject.start() as process:
        expected = answers("-p", process.pid)
        spoil("app")
        assert answers("-p", process.pid) == expected
        spoil(library)
        if os.geteuid() == 0:
            assert answers("-p", process.pid) == expected
        result = gcwhy("top", "-p", process.pid, status=None,
                       preexec_fn=without(CAP_SYS_ADMIN, CAP_CHECKPOINT_RESTORE))
    assert result.returncode in (1, 3) and re.search(f"(?s){library}.*root", result.stderr)


def test_another_users_process(subject):
    if os.geteuid() != 0:
        pytest.skip("only root can start another user's process")
    subject.deploy()
    os.chmod(".", 0o755)
    arguments = ["-e", "puts %(ready #{$$}); $stdout.flush; gets"] * (subject.language == "Ruby")
    with Process("./app", *arguments, user=NOBODY) as process:
        message = refusal("top", "-p", process.pid, preexec_fn=without(CAP_SYS_PTRACE))
        assert report("top", "-p", process.pid)["holders"]
    assert re.search("permi", message) and "version" not in message


def test_a_process_that_is_stopped_or_traced(subject):
    subject.deploy()
    with subject.start() as process:
        expected = answers("-p", process.pid)
        process.send(signal.SIGSTOP)
        wait_until(lambda: process.state == "T")
        assert answers("-p", process.pid) == expected
        wait_until(lambda: process.state == "T")
        process.send(signal.SIGCONT)
        with subprocess.Popen(["gdb", "-nx", "-q", "--readnever", "-p", str(process.pid)],
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as tracer:
            wait_until(lambda: process.state == "t")
            statuses = assert_right_or_marked(expected, rf"traced.*\b{tracer.pid}\b", "-p",
                                              process.pid)
        assert statuses["sites"] == 0 and process.finish() == 0


def test_a_process_that_ends_while_it_is_read(subject):
    subject.deploy()
    with subject.start() as process:
        start = time.monotonic()
        gcwhy("top", "-p", process.pid)
        seconds = time.monotonic() - start
    for step in range(12):
        with subject.start() as process, subprocess.Popen(
                [GCWHY, "top", "-p", str(process.pid), "--json"], env=environment(), text=True,
                stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
            time.sleep(seconds * step / 12)
            process.send(signal.SIGKILL)
            output, errors = reader.communicate(timeout=TIMEOUT)
        if reader.returncode == 0:
            subject.assert_finds_kept(json.loads(output), process.facts)
        else:
            assert_marked(subprocess.CompletedProcess([], reader.returncode, output, errors),
                          "ended|ending")
