"""Children inherit LD_PRELOAD, so the recorder loads in any dynamic program, or can be kept out."""

import re
from pathlib import Path

import pytest

from support.builds import CACHE
from support.gcwhy import RECORDER, column, gcwhy, record, under_run
from support.processes import Process, run
from support.services import recording

pytestmark = pytest.mark.unsanitized
OLD_GLIBC = CACHE / "sysroot_linux-64-2.17" / "x86_64-conda-linux-gnu" / "sysroot"
HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'


def compile_c(compiler, source, *flags):
    Path("child.c").write_text(source)
    run(compiler, "child.c", *flags, "-o", "child")


def run_as_child(command, launcher="run"):
    return gcwhy(launcher, "--", "sh", "-c", command)


@pytest.mark.parametrize("library", [RECORDER, RECORDER.with_name("libgcwhy-recorder-late.so")],
                         ids=["preloaded", "late"])
def test_the_recorder_needs_only_an_old_libc(library):
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout) == ["libc.so.6"]
    versions = re.findall(r"Name: GLIBC_(\S+)", run("readelf", "-V", library).stdout)
    assert max(tuple(map(int, each.split("."))) for each in versions) <= (2, 17)


def test_a_child_with_musl_starts(tool):
    compile_c(tool("musl-gcc"), HELLO)
    result = run_as_child("./child")
    assert (result.stdout, result.stderr) == ("hello\n", "")


@pytest.mark.parametrize("libraries", ["", "libdl.so.2"], ids=["plain", "with libdl"])
def test_a_child_with_an_old_glibc_starts(tool, libraries):
    loader = tool(str(OLD_GLIBC / "lib64" / "ld-linux-x86-64.so.2"))
    result = run_as_child(f'LD_PRELOAD="$LD_PRELOAD {libraries}" {loader} --library-path '
                          f"{OLD_GLIBC}/lib64 {OLD_GLIBC}/usr/bin/getconf GNU_LIBC_VERSION")
    assert (result.stdout, result.stderr) == ("glibc 2.17\n", "")


@pytest.mark.parametrize("own_defaults, command", [
    (False, "./child"), (False, "ASAN_OPTIONS= ./child"), (True, "./child")])
def test_a_child_with_address_sanitizer_starts(own_defaults, command):
    defaults = 'const char *__asan_default_options(void) { return "detect_leaks=0"; }'
    compile_c("gcc", HELLO + defaults * own_defaults, "-fsanitize=address")
    result = run_as_child(command)
    assert (result.stdout, result.stderr) == ("hello\n", "")


def test_a_runtime_with_too_old_a_glibc_is_refused_for_that_reason(tool):
    loader = tool(str(OLD_GLIBC / "lib64" / "ld-linux-x86-64.so.2"))
    compile_c("gcc", "void GC_gcollect(void) {}", "-shared", "-fPIC")
    result = run_as_child(f'LD_PRELOAD="$LD_PRELOAD libdl.so.2 ./child" {loader} --library-path '
                          f"{OLD_GLIBC}/lib64 {OLD_GLIBC}/usr/bin/getconf GNU_LIBC_VERSION",
                          "record")
    assert result.stdout == "glibc 2.17\n"
    assert "before 2.28" in result.stderr and "no supported runtime" not in result.stderr


FAMILY = """Process.wait(fork { GC.start })
    system(RbConfig.ruby, "-e", "GC.start")
    puts ENV.keys.grep(/GCWHY_(SOCKET|TOKEN)/)
    puts ENV["LD_PRELOAD"]
    Probe.fact("parent", "pid", Process.pid)"""


@pytest.mark.parametrize("preload", ["", "libutil.so.1"])
def test_no_children_records_one_process_behind_a_wrapper(debian_ruby, preload):
    result = gcwhy("record", "--no-children", "--", "env", *debian_ruby.evaluate(FAMILY),
                   env={"LD_PRELOAD": preload})
    [pid] = column("SELECT pid FROM processes")
    assert result.stdout == f"{preload}\nfact parent pid {pid}\n"
    assert "not recorded" not in result.stderr


def test_without_that_option_all_three_are_recorded(debian_ruby):
    record(*debian_ruby.evaluate(FAMILY))
    assert len(column("SELECT pid FROM processes")) == 3


def test_no_children_gives_a_forked_child_no_ring(debian_ruby):
    script = "Process.wait(fork { GC.start; Probe.ready })"
    with under_run(*debian_ruby.evaluate(script), env={"GCWHY_NO_CHILDREN": "1"}) as child:
        assert "gcwhy-ring" not in Path(f"/proc/{child.pid}/maps").read_text()
        assert "gcwhy-ring" in Path(f"/proc/{child.child.pid}/maps").read_text()


def test_no_children_of_a_running_process(c_service):
    with Process(*c_service.command("sleep")) as process:
        parent = process.pid
        with recording(parent, "--no-children"):
            process.advance(b"f")
            process.advance(b"s")
            assert "gcwhy-recorder" not in Path(f"/proc/{process.pid}/maps").read_text()
    assert column("SELECT pid FROM processes") == [parent]
