"""Measures what recording costs asciidoctor, on each Ruby."""

from figures import spread
from recording import cpu_overhead, record_overhead
from support.asciidoctor import asciidoctor_command
from support.gcwhy import GCWHY
from support.ruby import RUBIES

SAMPLE = [GCWHY, "record", "--allocations", "--"]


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
        sampling = [cpu_overhead(SAMPLE, command) for _ in range(options.rounds)]
        print(f"    with --allocations  {spread(sampling, '%')}")
