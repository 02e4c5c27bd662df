"""Earlier releases of gcwhy, built from this repository's history."""

import os
import shutil
from dataclasses import dataclass

from support.builds import cached_build
from support.gcwhy import ROOT
from support.processes import run


@dataclass(frozen=True)
class Release:
    commit: str

    def __str__(self):
        return self.commit

    @property
    def is_in_checkout(self):
        return shutil.which("git") and run("git", "-C", ROOT, "cat-file", "-e",
                                           f"{self.commit}^{{commit}}", status=None).returncode == 0

    @property
    def executable(self):
        return cached_build({}, self, self._build) / "build" / "bin" / "gcwhy"

    def _build(self, directory):
        """Without optimization or debug information, which would triple the time."""
        source, build = directory / "source", directory / "build"
        source.mkdir(exist_ok=True)
        run("git", "-C", ROOT, "archive", "-o", directory / "source.tar", self.commit)
        run("tar", "-xf", directory / "source.tar", "-C", source)
        run("cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=None")
        run("cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0)), "--target",
            "gcwhy", "gcwhy-recorder", "gcwhy-recorder-late")


RELEASES = [Release("426afd8")]
