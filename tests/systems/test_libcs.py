"""Programs on musl and on old versions of glibc. gcwhy itself runs on this machine's."""

import os
import re
import shutil
from pathlib import Path

import pytest

import musl
from old_glibc import Glibc
from portable import run_tests
from support.boehm import LIBGCS, installed_libgc
from support.gcwhy import (DATABASE, RECORDER, functions_by_thread, gcwhy, refusal, report, total,
                           under_run)
from support.ocaml import OCAML_4_13, OCAML_5_3, Compiler, installed_ocaml
from support.processes import Process, run, wait_until
from support.ruby import RUBY_3_4, Ruby
from support.services import (LOCKING_MODES, MODES, Service, assert_attach_avoids_locks,
                              assert_attach_keeps_errors, assert_unharmed, recording, soak,
                              soak_with_kills)

GLIBCS = [Glibc("2.28"), Glibc("2.31", "bullseye"), Glibc("2.34")]
LIBGC = LIBGCS[-1]
SOAK_ROUNDS = 3
on_each_glibc = pytest.mark.parametrize("glibc", GLIBCS, ids=str)

OWN_FUNCTIONS = {"main", "wait_for_helper", "compare", "in_handler", "end_the_wait"}  # of waits.c
PLUGINS = ("-k", "test_plugins_that_take_turns")
# Attaching is refused, and the sizes of the blocks of musl's malloc are unknown.
ON_MUSL = ("-m", "portable", "-k", "not test_attach and not a_mapping_of_its_own")


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    shutil.rmtree(tmp_path)


def libgc_on(glibc):
    return installed_libgc(glibc.libgc(LIBGC))


def service_on(glibc, language):
    if language == "OCaml":
        return Service(language, Compiler(installed_ocaml(glibc.ocaml(OCAML_5_3)), "native"))
    if language == "Ruby":
        return Service(language, Ruby(RUBY_3_4.version, glibc.ruby(RUBY_3_4)))
    return Service(language, libgc_on(glibc))


def c_libraries_of(process):
    paths = map(Path, Path(f"/proc/{process.pid}/maps").read_text().split())
    return {path.parent for path in paths if path.name.startswith(("libc.so", "libc-2."))}


@on_each_glibc
def test_runtimes_on_an_old_glibc(glibc):
    run_tests(ocamls=[glibc.ocaml(OCAML_5_3)], rubies=[glibc.ruby(RUBY_3_4)],
              libgcs=[glibc.libgc(LIBGC)])


@on_each_glibc
def test_plugins_on_an_old_glibc(glibc):
    run_tests(libgcs=[glibc.libgc(LIBGC)], selection=PLUGINS)


@on_each_glibc
def test_a_program_in_a_chroot_is_recorded_from_outside(glibc):
    if os.geteuid() != 0:
        pytest.skip("only root can enter a chroot")
    program, mode = service_on(glibc, "libgc").command("sleep")
    libraries = re.findall(r"(?:\t|=> )(/\S+)", run(glibc.loader, "--list", program).stdout)
    os.mkdir("root")
    run("cp", "-L", "--parents", program, glibc.loader, *libraries,
        *RECORDER.parent.glob("libgcwhy-recorder*.so"), "root")
    with Process("chroot", "root", program, mode) as process, recording(process.pid):
        process.advance()
    sites = report("sites", DATABASE, "--under", "serve")["sites"]
    assert total(sites, "collections") == process.facts["serve"]["collections"]


@on_each_glibc
@pytest.mark.parametrize("language", ["OCaml", "Ruby", "libgc"])
def test_attaching_again_and_again(glibc, language):
    service = service_on(glibc, language)
    with Process(*service.command("sleep")) as process:
        assert c_libraries_of(process) == {glibc.libraries.resolve()}
    for mode in MODES + LOCKING_MODES * (language == "libgc"):
        for _ in range(SOAK_ROUNDS):
            seconds = soak(service, mode)
        soak_with_kills(service, mode, seconds)


@on_each_glibc
@pytest.mark.parametrize("may_open_files", [True, False], ids=["loads", "fails"])
def test_errno_and_dlerror_stay_the_programs(glibc, may_open_files):
    assert_attach_keeps_errors(libgc_on(glibc), may_open_files)


@on_each_glibc
@pytest.mark.parametrize("call", ["fork", "malloc_stats"])
def test_a_thread_that_waits_with_the_locks_of_malloc_is_not_borrowed(glibc, call):
    assert_attach_avoids_locks(libgc_on(glibc), call)


def await_sleep(process):
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") S " in each.read_text() for each in tasks.glob("*/stat")))


@on_each_glibc
@pytest.mark.parametrize("call", ["cond_wait", "sem_wait", "join", "read"])
def test_a_thread_that_waits_for_another_is_borrowed(glibc, call):
    with Process(libgc_on(glibc).program("waits.c"), call) as process:
        await_sleep(process)
        gcwhy("record", "-p", process.pid, "--duration", "1ms")
        assert process.finish() == 0


@pytest.mark.parametrize("call",
                         ["cond_wait", "sem_wait", "join", "read", "fgets", "sleep", "qsort"])
def test_stacks_go_through_musl(call):
    with Process(installed_libgc(musl.libgc()).program("waits.c"), call) as process:
        await_sleep(process)
        stacks = [functions_by_thread(["-p", process.pid]), functions_by_thread([process.core()])]
    for by_thread in stacks:
        own = [[name for name in names if name in OWN_FUNCTIONS] for names in by_thread.values()]
        assert ["compare"] * (call == "qsort") + ["wait_for_helper", "main"] in own
        assert ["in_handler", "end_the_wait"] in own


def test_the_stack_of_an_abort_in_musl():
    with Process(installed_libgc(musl.libgc()).program("waits.c"), "assert") as process:
        names = functions_by_thread([process.run_to_crash()])[process.pid]
    assert names[names.index("abort"):][:4] == ["abort", "__assert_fail", "wait_for_helper", "main"]


def test_attaching_to_musl_is_refused_but_a_preloaded_recorder_is_drained():
    command = Service("libgc", installed_libgc(musl.libgc())).command("sleep")
    with Process(*command) as process:
        assert "musl" in refusal("record", "-p", process.pid)
        assert_unharmed(process)
    with under_run(*command) as process:
        process.advance()
        gcwhy("record", "-p", process.pid, "--duration", "1ms")
    sites = report("sites", DATABASE, "--under", "serve")["sites"]
    assert total(sites, "collections") == process.facts["serve"]["collections"]


def test_the_totals_of_musls_malloc_are_unknown():
    with Process(*Service("libgc", installed_libgc(musl.libgc())).command("sleep")) as process:
        malloc = report("heap", "-p", process.pid)["malloc"]
        assert "cannot read this program's malloc (musl)" in gcwhy("heap", "-p", process.pid).stdout
    assert (malloc["allocator"], malloc["is_read"], malloc["used_size"]) == ("musl", False, None)


def test_ocaml_on_musl():
    run_tests(ocamls=[musl.ocaml(OCAML_4_13, "bookworm"), musl.ocaml(OCAML_5_3, "trixie")],
              selection=ON_MUSL)


def test_ruby_on_musl():
    run_tests(rubies=[musl.ruby()], selection=ON_MUSL)


def test_libgc_on_musl():
    run_tests(libgcs=[musl.libgc()], selection=ON_MUSL)
    run_tests(libgcs=[musl.libgc()], selection=PLUGINS)
