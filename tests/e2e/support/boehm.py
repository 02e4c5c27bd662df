"""The builds of libgc under test, the test programs as linked with each, and real programs."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from support.builds import CACHE, c_compiler, cached_build, listed_prefixes
from support.processes import run

SOURCES = Path(__file__).resolve().parents[2] / "programs" / "boehm"


@dataclass(frozen=True)
class Libgc:
    version: str
    prefix: Path
    is_static: bool = False

    def __str__(self):
        return f"libgc-{self.version}" + "-static" * self.is_static

    @property
    def is_installed(self):
        return (self.prefix / "include" / "gc" / "gc.h").exists()

    @property
    def has_time_limit(self):
        return not self.version.startswith("8.0.")

    def program(self, *names, flags=()):
        """Compiles files of tests/programs, under their own names."""
        files = {name: (SOURCES / name).read_bytes() for name in (*names, "probe.h")}
        library = self.prefix / "lib"
        compiler = "c++" if names[0].endswith(".cpp") else c_compiler(self.prefix)
        arguments = [compiler, "-O2", "-g", *flags, *names,
                     "-DGC_NEW_ABORTS_ON_OOM", "-isystem", self.prefix / "include", f"-L{library}",
                     *(["-l:libgc.a"] if self.is_static else ["-lgc", f"-Wl,-rpath,{library}"])]
        output = Path(names[0]).stem
        directory = cached_build(files, [self, *arguments],
                                 lambda place: run(*arguments, "-o", output, cwd=place))
        return directory / output

    def plugin(self, function):
        return self.program("plugin.c", flags=["-shared", "-fPIC", f"-DNAME={function}"])


DEBIAN_LIBGC = Libgc("8.2.2", Path("/usr"))
STATIC_LIBGC = Libgc("8.2.2", Path("/usr"), is_static=True)
LIBGCS = [DEBIAN_LIBGC, *(Libgc(version, CACHE / f"bdw-gc-{version}")
                          for version in ("8.0.6", "8.2.12"))]
STATIC_LIBGCS = [STATIC_LIBGC]


def installed_libgc(prefix):
    header = (prefix / "include/gc/gc_version.h").read_text()
    is_static = (prefix / "lib/libgc.a").exists() and not (prefix / "lib/libgc.so").exists()
    return Libgc(".".join(re.findall(r"define GC_TMP_VERSION_\w+ (\d+)", header)), prefix,
                 is_static)


if (prefixes := listed_prefixes("GCWHY_LIBGCS")) is not None:
    LIBGCS, STATIC_LIBGCS = list(map(installed_libgc, prefixes)), []
    STATIC_LIBGC = next((each for each in LIBGCS if each.is_static), STATIC_LIBGC)


def guile_command(rounds):
    """Builds and drops trees, beside a table that stays."""
    Path("trees.scm").write_text(f"""
        (define (tree depth) (if (= depth 0) '() (cons (tree (- depth 1)) (tree (- depth 1)))))
        (define table (make-hash-table))
        (do ((i 0 (+ i 1))) ((= i {rounds}))
          (hash-set! table (modulo i 20) (tree 14))
          (string-append (number->string i) (make-string 5000 #\\x)))""")
    return ["guile-3.0", "--no-auto-compile", "trees.scm"]


def ecl_command(rounds):
    return ["ecl", "--norc", "--eval", f"""(let ((table (make-hash-table)))
        (dotimes (i {rounds}) (setf (gethash (mod i 20) table) (make-list 20000)))
        (ext:quit 0))"""]


def w3m_command(rounds):
    Path("page.html").write_text("<table><tr><td>one<td><b>two</b></table>" * 10 * rounds)
    return ["w3m", "-dump", "page.html"]


@dataclass(frozen=True)
class Host:
    """One of Debian's programs, all stripped."""

    version: str
    command: object

    def __str__(self):
        return self.version

    @property
    def is_installed(self):
        return DEBIAN_LIBGC.is_installed and bool(shutil.which(self.version))


HOSTS = [Host("guile-3.0", guile_command), Host("ecl", ecl_command), Host("w3m", w3m_command)]


def with_oracle(**variables):
    """The environment in which one of those tells libgc's own figures at its exit."""
    oracle = DEBIAN_LIBGC.program("oracle.c", flags=["-shared", "-fPIC"])
    return {"LD_PRELOAD": str(oracle), "HOME": ".", **variables}
