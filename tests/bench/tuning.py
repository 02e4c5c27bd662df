"""Confirms with plain reruns the gains that tune reports on real programs."""

import json
import os
import statistics
import subprocess

from figures import spread
from support.asciidoctor import asciidoctor_command
from support.boehm import guile_command
from support.gcwhy import gcwhy
from support.processes import environment
from support.ruby import DEBIAN_RUBY
from support.workloads import ocamlopt_command

DEFAULT_SETTINGS = {"OCAMLRUNPARAM": ""}
TRIES = 10
IDLE_PROGRAM = ["ruby", "-e", "n = 0; n += 1 while n < 5_000_000"]


def tune(command):
    return json.loads(gcwhy("tune", "--json", "--", *command, env=DEFAULT_SETTINGS,
                            timeout=900).stdout)


def cpu_seconds(command, settings):
    process = subprocess.Popen(command, env=environment({**DEFAULT_SETTINGS, **settings}))
    return sum(os.wait4(process.pid, 0)[2][:2])


def confirm(name, command, rounds):
    answer = tune(command)
    if not answer["has_gain"]:
        print(f"  {name}: no gain")
        return
    present, best = answer["confirmation"]
    changes = [100 * (cpu_seconds(command, answer["environment"]) / cpu_seconds(command, {}) - 1)
               for _ in range(rounds)]
    print(f"  {name}: {answer['environment']}\n"
          f"    tune   {100 * best['cpu_change']:6.2f}% ±{100 * best['cpu_change_margin']:.1f}, "
          f"with {best['peak_resident_size'] / present['peak_resident_size']:.2f}× the memory\n"
          f"    reruns {spread(changes, '%')}; mean {statistics.mean(changes):.1f}%")


def benchmark(compilers, options):
    print("\nThe change in CPU time that tune reports, and that of plain reruns")
    confirm("ocamlopt", ocamlopt_command(compilers[0].ocaml, int(800 * options.scale)),
            options.rounds)
    confirm("asciidoctor", asciidoctor_command(DEBIAN_RUBY, int(500 * options.scale)),
            options.rounds)
    confirm("Guile", guile_command(int(100 * options.scale)), options.rounds)
    gains = sum(tune(IDLE_PROGRAM)["has_gain"] for _ in range(TRIES))
    print(f"  a program that hardly allocates: a gain in {gains} of {TRIES} tries")
