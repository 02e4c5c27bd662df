"""Runtimes that are compiled from source, in other ways than Debian and conda-forge do."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from portable import run_tests
from roots import Root
from sources import unpack_source
from support.builds import cached_build
from support.debuggers import NEWEST_GDB
from support.processes import run


@dataclass(frozen=True)
class Build:
    package: str
    release: str
    options: tuple = ()  # for ./configure

    @property
    def compiler(self):
        return dict(option.partition("=")[::2] for option in self.options)["CC"]

    def prefix(self, install):
        """Where `install(source, prefix)` put the configured source. It runs only once."""
        def build(place):
            source = unpack_source(self.package, self.release, place)
            subprocess.run(["./configure", f"--prefix={place}/prefix", *self.options], cwd=source,
                           check=True)
            install(source, place / "prefix")

        return cached_build({}, [self], build) / "prefix"


# The first is what a compiler does that was not configured to make PIE, such as RHEL's.
COMPILERS = {"non-PIE": "gcc -fno-pie -no-pie", "clang": "clang"}
OCAMLS = {f"{version}-{name}": Build("ocaml", release, (f"CC={compiler}",))
          for version, release in {"4.13": "bookworm", "5.3": "trixie"}.items()
          for name, compiler in COMPILERS.items()}
LIBGCS = {
    "non-PIE": Build("libgc", "bookworm", (f"CC={COMPILERS['non-PIE']}", "--disable-shared")),
    "clang": Build("libgc", "bookworm", ("CC=clang",)),
}
SMALL_RUBY = ("--disable-install-doc", "--disable-yjit", "--disable-jit-support")
EXTENSIONS = "--with-ext=objspace,monitor,stringio,io/wait,etc,json,json/*"
RUBIES = {
    "default": Build("ruby3.3", "trixie", (*SMALL_RUBY, EXTENSIONS)),
    "clang": Build("ruby3.1", "bookworm",
                   (*SMALL_RUBY, f"{EXTENSIONS},digest,strscan,io/nonblock",  # for its installer
                    "debugflags=-g0", "CC=clang", "--enable-shared")),
    "LTO": Build("ruby3.3", "trixie",
                 (*SMALL_RUBY, EXTENSIONS, "debugflags=-g0", "optflags=-O3 -fno-fast-math -flto")),
}

# Beside the portable tests, these depend on how the runtime was compiled.
OCAML_TESTS = ("counters_and_settings_of_a_core", "census_and_counters_include_a_joined_domain",
               "minor_words", "stack_equals_the_runtimes", "a_core_taken_during_a_collection",
               "what_memprof_holds", "a_plugins_globals", "systhread", "running_bytecode",
               "threads_and_a_forked_child", "a_program_keeps_its_own_memprof",
               "breakpoints_give_the_recorders_events")
LIBGC_TESTS = ("settings_say_how_they_were_set", "only_the_cycles_that_libgc_never_frees",
               "recording_adds_no_roots", "incremental_collections_are_partial_or_full",
               "a_write_protected_heap", "breakpoints_give_the_recorders_sites")
STATIC_LIBGC_TESTS = ("a_static_libgc", "a_stripped_static_program")  # these strip the program
RUBY_TESTS = ("settings_say_what_the_environment_set", "a_collection_in_progress_has_its_site",
              "live_bytes_are_the_real_sizes", "the_last_counters_of_ruby",
              "the_c_frames_of_a_fiber", "breakpoints_give_the_recorders_sites")


def make(source, *arguments):
    subprocess.run(["make", f"-j{os.cpu_count()}", *arguments], cwd=source, check=True)


def install_ocaml(source, prefix):
    """Builds only the runtime, since Debian's compiler of the same release can link it."""
    if (source / "runtime/Makefile").exists():  # OCaml 4
        make(source / "runtime", "libasmrun.a", "ocamlrun")
    else:
        make(source, "runtime/libasmrun.a", "runtime/ocamlrun")
    threads = source / "otherlibs/systhreads"
    make(threads, "st_stubs.n.o")
    for folder, file in ("lib", "libasmrun.a"), ("bin", "ocamlrun"):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(source / "runtime" / file, prefix / folder)
    run("ar", "rcs", prefix / "lib/libthreadsnat.a", threads / "st_stubs.n.o")


def install_libgc(source, prefix):
    make(source, "install")


def install_ruby(source, prefix):
    # Debian's source lacks the bundled gems, and make would download those that this file lists.
    (source / "gems/bundled_gems").write_text("")
    make(source, "miniruby")
    make(source, "encs", "optflags=-O0", "debugflags=-g0")  # gcwhy never reads their code
    make(source, "install", "INSTRUBY_OPTS=--exclude=gem")


def stripped_copy(prefix, **scripts):
    """Without symbols, gcwhy depends on the machine code. `scripts` has commands to put in bin/."""
    patterns = "bin/ruby", "bin/ocamlrun", "lib/libasmrun.a", "lib/libthreadsnat.a", "lib/*.so"

    def build(place):
        shutil.copytree(prefix, place, symlinks=True, dirs_exist_ok=True)
        for pattern in patterns:
            for file in place.glob(pattern):
                run("strip", "--strip-unneeded", file)  # an archive keeps its global symbols
        (place / "bin").mkdir(exist_ok=True)
        for name, text in scripts.items():
            (place / "bin" / name).write_text(f"#!/bin/sh\nP={shlex.quote(str(place))}\n{text}\n")
            (place / "bin" / name).chmod(0o755)

    return cached_build({}, [prefix, patterns, scripts], build)


def selection(names, *left_out):
    wanted = " or ".join(["portable", *names])
    return "-k", " and not ".join([f"({wanted})", str(NEWEST_GDB), *left_out])


@pytest.mark.parametrize("name", OCAMLS)
def test_ocaml(name):
    build = OCAMLS[name]
    ocamlopt = 'exec /usr/bin/ocamlopt -I "$P/lib" "$@"'
    if "-no-pie" in build.compiler:
        ocamlopt = f'case " $* " in *" -shared "*) {ocamlopt};; esac\n{ocamlopt} -ccopt -no-pie'
    prefix = stripped_copy(build.prefix(install_ocaml), ocamlopt=ocamlopt,
                           ocamlc='exec /usr/bin/ocamlc -use-runtime "$P/bin/ocamlrun" "$@"')
    launcher = [] if build.release == "bookworm" else Root(build.release).launcher(prefix)
    run_tests(launcher, ocamls=[prefix], selection=selection(OCAML_TESTS))


@pytest.mark.parametrize("name", LIBGCS)
def test_libgc(name):
    build = LIBGCS[name]
    prefix = stripped_copy(build.prefix(install_libgc), cc=f'exec {build.compiler} "$@"')
    tests = selection(LIBGC_TESTS)
    if "--disable-shared" in build.options:  # gcwhy refuses to sample such a libgc's allocations
        tests = selection(LIBGC_TESTS + STATIC_LIBGC_TESTS, "test_boehm_allocations")
    run_tests(["env", f"PATH={prefix}/bin:{os.environ['PATH']}"], libgcs=[prefix], selection=tests)


@pytest.mark.parametrize("name", RUBIES)
def test_ruby(name):
    prefix = stripped_copy(RUBIES[name].prefix(install_ruby))
    run_tests(["env", f"LD_LIBRARY_PATH={prefix}/lib"], rubies=[prefix],
              selection=selection(RUBY_TESTS))


def test_ruby_with_dwarf():
    run_tests(rubies=[RUBIES["default"].prefix(install_ruby)],
              selection=("-k", "tables_match_the_dwarf or top_and_why_name_each_leak"))
