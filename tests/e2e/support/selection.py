"""Divides the cases of each test between the two builds, so that `./dev test` is quick.

Of a test's cases, it takes the few in which each value of each parameter occurs: every runtime
and every GDB, but not every pair of them. The sanitized build runs one of those, or all if their
input is damaged, and the plain build the rest. The choice is seeded by the test's name.
"""

import random
from itertools import groupby

BUILDS = ("plain", "sanitized")


def values_of(case):
    """A row of a table of parameters counts as one value."""
    values = dict(case.callspec.params) if hasattr(case, "callspec") else {"": None}
    for table in case.iter_markers("parametrize"):
        names = table.args[0]
        values[names] = [values.pop(name) for name in names.split(", ")]
    return set(map(repr, values.items()))


def covering(cases):
    cases = list(cases)
    random.Random(cases[0].originalname).shuffle(cases)
    missing = set().union(*map(values_of, cases))
    while missing:
        best = max(cases, key=lambda case: len(values_of(case) & missing))
        missing -= values_of(best)
        yield best


def divide(cases):
    """Returns those for each of BUILDS."""
    chosen = list(covering(cases))
    sanitized = [case for case in chosen if not case.get_closest_marker("unsanitized")]
    if not chosen[0].get_closest_marker("damaged_input"):
        del sanitized[1:]
    return [case for case in chosen if case not in sanitized], sanitized


def share_of(build, cases):
    def name_of(case):
        return case.nodeid.partition("[")[0]

    return [case for _, group in groupby(sorted(cases, key=name_of), name_of)
            for case in divide(group)[BUILDS.index(build)]]
