"""Attaches to new processes again and again, and kills gcwhy at random moments."""

import random
import statistics

from support.services import JEMALLOC, LOCKING_MODES, MODES, SERVICES, soak, soak_with_kills

ATTACHES = 300


def attach_while_libc_holds_locks(count):
    """Every third process has another allocator."""
    services = [service for service in SERVICES if service.language == "libgc"]
    for mode in LOCKING_MODES:
        seconds = [soak(services[index % len(services)], mode, JEMALLOC if index % 3 == 2 else None)
                   for index in range(count)]
        print(f"a loop of {mode} beside threads: {count} attaches, in a median of "
              f"{statistics.median(seconds) * 1000:.0f} ms and at most "
              f"{max(seconds) * 1000:.0f} ms", flush=True)


def benchmark(_, options):
    count = max(1, int(ATTACHES * options.scale))
    attach_while_libc_holds_locks(count)
    for language in ("OCaml", "Ruby", "libgc"):
        cases = [(service, mode) for service in SERVICES for mode in MODES
                 if service.language == language]
        random.seed(language)
        rounds = [cases[index % len(cases)] for index in range(count)]
        seconds = [soak(*case) for case in rounds]
        usual = statistics.median(seconds)
        interruptions = sum(soak_with_kills(*case, usual) for case in rounds[:len(rounds) // 3])
        print(f"{language}: {len(rounds)} attaches, in a median of {usual * 1000:.0f} ms and at "
              f"most {max(seconds) * 1000:.0f} ms; {len(rounds) // 3 * 3} kills, after which "
              f"{interruptions} system calls were interrupted", flush=True)
