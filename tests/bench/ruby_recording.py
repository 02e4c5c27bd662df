"""Measures what recording costs asciidoctor, on each Ruby."""

from pathlib import Path

from figures import spread
from recording import cpu_overhead, record_overhead
from support.asciidoctor import asciidoctor_command
from support.gcwhy import GCWHY
from support.processes import run
from support.ruby import DEBIAN_RUBY, RUBIES

SAMPLE = [GCWHY, "record", "--allocations", "--"]

# Each peer starts from a file that `ruby -r` loads. A slot has 40 bytes, so stackprof takes about
# as many samples of objects as gcwhy does.
TRACE = "require 'objspace'; ObjectSpace.trace_object_allocations_start"
STACKPROF = """require 'stackprof'
               StackProf.start(mode: :object, interval: 128 * 1024 / 40, raw: true)
               at_exit { StackProf.stop; StackProf.results('stackprof.dump') }"""


def peers(ruby):
    """Pairs of a name and a launcher. Debian builds stackprof only for its own Ruby."""
    scripts = {"trace_object_allocations": TRACE}
    if ruby == DEBIAN_RUBY:
        scripts["stackprof"] = STACKPROF
    for name, script in scripts.items():
        path = Path(f"start_{name}.rb")
        path.write_text(script)
        run(ruby.executable, path)  # fails if the peer is missing
        yield name, ["env", f"RUBYOPT=-r./{path}"]


def installed_rubies():
    for ruby in RUBIES:
        if ruby.is_installed:
            yield ruby
        else:
            print(f"  Skipping {ruby}, which is not installed.")


def benchmark(_compilers, options):
    print("\n`gcwhy record` over a bare asciidoctor (target: 5% from Ruby 3.3 on, 12% before)")
    for ruby in installed_rubies():
        command = asciidoctor_command(ruby, int(2000 * options.scale))
        record_overhead(str(ruby), command, options)
        for name, launcher in ("--allocations", SAMPLE), *peers(ruby):
            overheads = [cpu_overhead(launcher, command) for _ in range(options.rounds)]
            print(f"    with {name:25}{spread(overheads, '%')}")
