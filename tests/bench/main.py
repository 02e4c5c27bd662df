"""Runs the benchmarks. Each figure is a ratio to a peer in the same run."""

import argparse
import os
import tempfile

import applications
import boehm
import growth
import heap
import malloc_heap
import recording
import ruby_heap
import ruby_recording
import soak
import tuning
from support.ocaml import COMPILERS

BENCHMARKS = {
    "recording": recording.benchmark,
    "ocaml-sampling": recording.sampling_benchmark,
    "build": recording.build_benchmark,
    "history": growth.history_benchmark,
    "largest": heap.largest_benchmark,
    "heap": heap.benchmark,
    "ocaml-types": heap.types_benchmark,
    "ruby-recording": ruby_recording.benchmark,
    "ruby-heap": ruby_heap.benchmark,
    "applications": applications.benchmark,
    "boehm": boehm.benchmark,
    "malloc": malloc_heap.benchmark,
    "growth": growth.benchmark,
    "soak": soak.benchmark,
    "tuning": tuning.benchmark,
}


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    options = parser.parse_args()
    for compiler in COMPILERS:
        if not compiler.ocaml.is_installed:
            print(f"Skipping {compiler}, which is not installed.")
    compilers = [compiler for compiler in COMPILERS if compiler.ocaml.is_installed]
    print(f"A figure with a range is the median of {options.rounds} rounds.")
    with tempfile.TemporaryDirectory(prefix="gcwhy-bench-") as directory:
        os.chdir(directory)
        for name in [options.only] if options.only else BENCHMARKS:
            BENCHMARKS[name](compilers, options)


if __name__ == "__main__":
    main()
