"""The same small program on each runtime, deployed into a directory with a library of its own."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from support.gcwhy import GCWHY, SMALL_RING, gcwhy, report
from support.processes import Process, run
from support.ruby import SOURCES as RUBY_SOURCES

KEPT = {"OCaml": "Doomed field 0", "Ruby": "$kept", "libgc": "kept"}


@dataclass(frozen=True)
class OnRuntime:
    language: str
    runtime: object

    def __str__(self):
        return str(self.runtime)

    @property
    def installation(self):
        return self.runtime.ocaml if self.language == "OCaml" else self.runtime


class Subject(OnRuntime):
    @property
    def executable(self):
        if self.language == "Ruby":
            return self.runtime.executable
        return self.runtime.program("doomed" if self.language == "OCaml" else "doomed.c")

    @property
    def arguments(self):
        return [RUBY_SOURCES / "doomed.rb"] if self.language == "Ruby" else []

    def command(self, *fate):
        return [self.executable, *self.arguments, *fate]

    def deploy(self):
        """Copies it to ./app, and to ./lib its runtime or else libm. Returns that library."""
        name = {"OCaml": "libm", "Ruby": "libruby", "libgc": "libgc"}[self.language]
        shutil.copy(self.executable, "app")
        original = re.search(rf"\s{name}[-.]\S* => (\S+)", run("ldd", "app").stdout)[1]
        os.mkdir("lib")
        return Path(shutil.copy(original, "lib"))

    def start(self, *wrapper, env=None, **options):
        """Runs ./app with the recorder."""
        setting = f"LD_LIBRARY_PATH={Path('lib').resolve()}"
        return Process(*wrapper, GCWHY, "run", "--", "env", setting, "./app", *self.arguments,
                       env={**SMALL_RING, **(env or {})}, **options)

    def record(self):
        """Into DATABASE, all that the runtime can give."""
        interval = "1M" if self.language == "OCaml" else "4K"
        if self.language == "Ruby":
            program = self.runtime.command("culprits")
        else:
            program = [self.runtime.program("culprits" + ".c" * (self.language == "libgc"))]
        gcwhy("record", "--heap", f"--allocations={interval}", "--", *program)

    def kept(self, answer):
        """What top says of the data that the program keeps."""
        return [(row["retained_size"], row["retained_count"]) for row in answer["holders"]
                if row["name"].startswith(KEPT[self.language])]

    def assert_finds_kept(self, answer, facts):
        [(size, objects)] = self.kept(answer)
        wanted = facts["list" if self.language == "libgc" else "kept"]
        assert wanted.items() <= {"bytes": size, "objects": objects}.items()


def answers(*source, **options):
    """Of the heap, the history and the counters."""
    return {key: report(command, *source, **options)[key] for command, key in QUESTIONS.items()}


QUESTIONS = {"top": "holders", "sites": "sites", "stats": "counters"}


def assert_marked(result, cause):
    """Of a command with --json: it refused or answered in part, and gave that cause."""
    assert result.returncode in (1, 3), result.stderr
    said = result.stderr or " ".join(json.loads(result.stdout)["warnings"])
    assert re.search(cause, said), said


def assert_right_or_marked(expected, cause, *source):
    """Returns the exit statuses."""
    statuses = {}
    for command, key in QUESTIONS.items():
        result = gcwhy(command, *source, "--json", status=None)
        statuses[command] = result.returncode
        if result.returncode == 0:
            assert json.loads(result.stdout)[key] == expected[key]
        else:
            assert_marked(result, cause)
    return statuses
