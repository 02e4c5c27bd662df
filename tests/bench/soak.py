"""Attaches to new processes again and again, and kills gcwhy at random moments."""

import random
import statistics

from support.services import MODES, SERVICES, soak, soak_with_kills

ATTACHES = 300


def benchmark(_, options):
    for language in ("OCaml", "Ruby", "libgc"):
        cases = [(service, mode) for service in SERVICES for mode in MODES
                 if service.language == language]
        random.seed(language)
        count = max(1, int(ATTACHES * options.scale))
        rounds = [cases[index % len(cases)] for index in range(count)]
        seconds = [soak(*case) for case in rounds]
        usual = statistics.median(seconds)
        interruptions = sum(soak_with_kills(*case, usual) for case in rounds[:len(rounds) // 3])
        print(f"{language}: {len(rounds)} attaches, in a median of {usual * 1000:.0f} ms and at "
              f"most {max(seconds) * 1000:.0f} ms; {len(rounds) // 3 * 3} kills, after which "
              f"{interruptions} system calls were interrupted", flush=True)
