"""The Ruby installations under test, and the commands that run test programs on each."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support.builds import CACHE, listed_prefixes
from support.processes import run

SOURCES = Path(__file__).resolve().parents[2] / "programs" / "ruby"


@dataclass(frozen=True)
class Ruby:
    version: str
    prefix: Path

    def __str__(self):
        return f"ruby-{self.version}"

    @property
    def series(self):
        """Such as (3, 4)."""
        return tuple(map(int, self.version.split(".")[:2]))

    @property
    def executable(self):
        return self.prefix / "bin" / "ruby"

    @property
    def is_installed(self):
        return self.executable.exists()

    @cached_property
    def has_yjit(self):
        """conda-forge builds 3.2 without it, and so does a machine without Rust."""
        script = "print RubyVM.const_defined?(:YJIT)"
        return run(self.executable, "--disable-gems", "-e", script).stdout == "true"

    def command(self, name, *arguments, options=()):
        return [self.executable, *options, SOURCES / f"{name}.rb", *arguments]

    def evaluate(self, script, options=()):
        return [self.executable, *options, "-r", SOURCES / "probe.rb", "-e", script]


def from_conda(prefix):
    return Ruby(Path(prefix).name.removeprefix("ruby-"), Path(prefix))


DEBIAN_RUBY = Ruby("3.1.2", Path("/usr"))
RUBIES = [DEBIAN_RUBY, *(from_conda(CACHE / f"ruby-{version}")
                         for version in ("3.2.2", "3.3.6", "3.4.8", "4.0.6"))]
RUBY_3_4, RUBY_4_0 = RUBIES[-2:]
OLD_RUBY = from_conda(CACHE / "ruby-2.7.2")  # of which gcwhy reads only heap dumps

if (prefixes := listed_prefixes("GCWHY_RUBIES")) is not None:
    RUBIES = [Ruby(run(prefix / "bin/ruby", "--disable-gems", "-e", "print RUBY_VERSION").stdout,
                   prefix) for prefix in prefixes]
