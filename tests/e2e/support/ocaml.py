"""The OCaml installations under test, and the test programs as each compiles them."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support.builds import CACHE, c_compiler, cached_build, listed_prefixes

SOURCES = Path(__file__).resolve().parents[2] / "programs" / "ocaml"

# A program is linked with the libraries whose modules it names.
LIBRARIES = {"unix": r"\b(Unix|Thread)\.", "threads": r"\bThread\.",
             "dynlink": r"\bDynlink\.", "runtime_events": r"\bopen Runtime_events\b"}


@dataclass(frozen=True)
class OCaml:
    version: str
    prefix: Path

    @property
    def is_debian(self):
        return self.prefix == Path("/usr")

    @property
    def is_from_conda(self):
        return (self.prefix / "conda-meta").exists()

    @property
    def has_domains(self):
        return self.version.startswith("5.")

    @property
    def is_installed(self):
        has_launcher = not self.is_from_conda or shutil.which("micromamba")
        return bool(has_launcher) and self.tool("ocamlopt").exists()

    @cached_property
    def library(self):
        if not self.is_from_conda:  # its place differs between Debian's releases
            return Path(subprocess.check_output([self.tool("ocamlopt"), "-where"], text=True)[:-1])
        return self.prefix / "lib" / "ocaml"

    @property
    def environment(self):
        """What lets gcwhy find this compiler, which reads build files for it."""
        return {"PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}",
                "OCAMLLIB": str(self.library), "OCAML_PREFIX": str(self.prefix)}

    def tool(self, name):
        return self.prefix / "bin" / name

    def run_tool(self, name, *arguments, cwd):
        launcher = ["micromamba", "run", "-p", self.prefix] if self.is_from_conda else []
        subprocess.run([*launcher, self.tool(name), *arguments], cwd=cwd, check=True)


def installed_ocaml(prefix):
    version = subprocess.check_output([prefix / "bin/ocamlopt", "-version"], text=True)
    return OCaml(re.match(r"\d+\.\d+", version)[0], prefix)


OCAML_4_13 = OCaml("4.13", Path("/usr"))
OCAML_4_14 = OCaml("4.14", CACHE / "ocaml-4.14.2")
OCAML_5_3 = OCaml("5.3", CACHE / "ocaml-5.3.0")
SUPPORTED = [OCAML_4_13, OCAML_4_14, OCAML_5_3]
UNSUPPORTED = OCaml("4.11", CACHE / "ocaml-4.11.2")

if (prefixes := listed_prefixes("GCWHY_OCAMLS")) is not None:
    SUPPORTED = list(map(installed_ocaml, prefixes))
DEBIAN_OCAML = next((each for each in SUPPORTED if each.is_debian), OCAML_4_13)


@dataclass(frozen=True)
class Compiler:
    ocaml: OCaml
    mode: str  # "native" or "bytecode"
    flags: tuple = ("-g",)

    def __str__(self):
        return f"{self.ocaml.version}-{self.mode}"

    @property
    def is_native(self):
        return self.mode == "native"

    def program(self, name):
        """The path of an executable made from tests/programs."""
        return self.compile(name, (SOURCES / f"{name}.ml").read_bytes())

    def command(self, name):
        """Runs a program without relying on its #! line."""
        interpreter = [] if self.is_native else [self.executable(name)]
        return [*interpreter, self.program(name)]

    def executable(self, name):
        """The ELF file that runs a program."""
        return self.program(name) if self.is_native else self.ocaml.tool("ocamlrun")

    def compile(self, name, source):
        probe = self._probe() if b"Probe" in source else None
        files = {"store.ml": (SOURCES / "store.ml").read_bytes()} if b"Store." in source else {}
        files[f"{name}.ml"] = source
        arguments = [*self._libraries(source), *self._link_arguments(probe), *files]

        def build(directory):
            self._run(*arguments, "-o", name, cwd=directory)

        return self._cached(files, arguments, build) / name

    def plugin(self, name, source):
        def build(directory):
            self._run("-shared", f"{name}.ml", "-o", f"{name}.cmxs", cwd=directory)

        return self._cached({f"{name}.ml": source}, ["-shared"], build) / f"{name}.cmxs"

    def _run(self, *arguments, cwd):
        tool = "ocamlopt" if self.is_native else "ocamlc"
        self.ocaml.run_tool(tool, *self.flags, *arguments, cwd=cwd)

    def _libraries(self, source):
        for library, pattern in LIBRARIES.items():
            if re.search(pattern, source.decode("latin-1")):
                yield from ["-I", f"+{library}", library + (".cmxa" if self.is_native else ".cma")]
        if b"Optmaindriver." in source:
            yield from ["-I", "+compiler-libs", "ocamlcommon.cmxa", "ocamloptcomp.cmxa"]
        if not self.is_native:  # conda's ocamlrun finds them only inside `micromamba run`
            yield from ["-dllpath", self.ocaml.library / "stublibs"]

    def _link_arguments(self, probe):
        if not probe:
            return []
        if self.is_native:
            return ["-I", probe, probe / "probe_stubs.o", "probe.cmx"]
        if "-custom" in self.flags:
            return ["-I", probe, probe / "probe_stubs.o", "probe.cmo"]
        return ["-I", probe, "-dllpath", probe, "-dllib", "-lprobe", "probe.cmo"]

    def _probe(self):
        files = {name: (SOURCES / name).read_bytes() for name in ("probe.ml", "probe_stubs.c")}

        def build(directory):
            self._run("-ccopt", "-fPIC", "-c", *files, cwd=directory)
            subprocess.run([c_compiler(self.ocaml.prefix), "-shared", "probe_stubs.o",
                            "-o", "dllprobe.so"], cwd=directory, check=True)

        return self._cached(files, [], build)

    def _cached(self, files, arguments, build):
        compiler_time = self.ocaml.tool("ocamlopt").stat().st_mtime
        return cached_build(files, [self, compiler_time, arguments], build)


COMPILERS = [Compiler(ocaml, mode) for ocaml in SUPPORTED for mode in ("native", "bytecode")]


def runtime_parameters(*parameters):
    """An environment with a small minor heap, and a small reservation for OCaml 5's cores."""
    return {"OCAMLRUNPARAM": ",".join(["s=32k", "d=4", *parameters])}


def exit_statistics(stderr):
    """The counters that OCAMLRUNPARAM=v=0x400 prints."""
    return {name: int(value) for name, value in re.findall(r"^(\w+): +(\d+)$", stderr, re.M)}
