"""Measures reading glibc's malloc, at a number of chunks and at ten times that."""

import statistics

from figures import spread
from heap import private_bytes, seconds
from support.glibc import mallocs

THREADS = 4


def measure(chunks, options):
    """Returns the time and the memory for each chunk."""
    with mallocs(THREADS, chunks // THREADS) as process:
        core = process.core()
    times = [seconds("heap", core) for _ in range(options.rounds)]
    memory = private_bytes("heap", core)
    core.unlink()
    print(f"  {chunks:10} chunks {spread(times, ' s')}, {memory / 2**20:.0f} MiB")
    return statistics.median(times) / chunks, memory / chunks


def benchmark(_compilers, options):
    print("\n`heap` on a core of small chunks from malloc, a third of them freed")
    chunks = int(2_000_000 * options.scale)
    small, large = measure(chunks, options), measure(10 * chunks, options)
    print(f"  at ten times the chunks, {large[0] / small[0]:.2f}× the time and "
          f"{large[1] / small[1]:.2f}× the memory a chunk (target: 2)")
