"""Chooses the cases that each build runs, so that `./dev test` is quick.

Of a test's cases, it takes the few in which each value of each parameter occurs: every runtime
and every GDB, but not every pair of them. The choice is seeded by the test's name.

The plain build is the one that ships, and it runs every test. The sanitized build is slower, and
runs one case of every third test. Where the input is damaged, a wrong read is the likely bug, so
there the sanitized build runs all of the cases and the plain build one.
"""

import random
from itertools import groupby

BUILDS = ("plain", "sanitized")
TESTS_PER_SANITIZED_TEST = 3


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


def name_of(case):
    return case.nodeid.partition("[")[0]


def share_of(build, cases):
    """`cases` has none that the build cannot run."""
    share = []
    for index, (_, group) in enumerate(groupby(sorted(cases, key=name_of), name_of)):
        chosen = list(covering(group))
        is_damaged = chosen[0].get_closest_marker("damaged_input")
        if build == "plain":
            is_left_to_sanitizers = is_damaged and not chosen[0].get_closest_marker("unsanitized")
            share += chosen[:1] if is_left_to_sanitizers else chosen
        elif is_damaged:
            share += chosen
        elif index % TESTS_PER_SANITIZED_TEST == 0:
            share += chosen[:1]
    return share
