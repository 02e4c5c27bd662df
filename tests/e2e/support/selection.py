"""Chooses the cases that each build runs, so that `./dev test` is quick.

Of a test's cases, it takes the few in which each value of each parameter occurs, but not every
pair of values. A test that is marked `portable` runs on every runtime, and any other test on two
of them. The choice is seeded by the test's name.

The plain build is the one that ships, and it runs every test. The sanitized build is slower, and
runs one case of every third test. Where the input is damaged, a wrong read is the likely bug, so
there the sanitized build runs all of the cases and the plain build one.
"""

import random
from itertools import groupby, islice
from operator import itemgetter

BUILDS = ("plain", "sanitized")
TESTS_PER_SANITIZED_TEST = 3
RUNTIMES_PER_TEST = 2


def values_of(case):
    """A row of a table of parameters counts as one value."""
    values = dict(case.callspec.params) if hasattr(case, "callspec") else {"": None}
    for table in case.iter_markers("parametrize"):
        names = table.args[0]
        values[names] = [values.pop(name) for name in names.split(", ")]
    return {(name, getattr(value, "language", ""), repr(value)) for name, value in values.items()}


def values_to_cover(cases):
    """Runtimes come from fixtures, and the other parameters from tables."""
    values = list(dict.fromkeys(value for case in cases for value in sorted(values_of(case))))
    if cases[0].get_closest_marker("portable"):
        return set(values)
    tables = {table.args[0] for table in cases[0].iter_markers("parametrize")}
    wanted = set()
    for (name, language), group in groupby(sorted(values, key=itemgetter(0, 1)), itemgetter(0, 1)):
        limit = 1 if language else RUNTIMES_PER_TEST  # of a mixed fixture, one for each language
        wanted.update(islice(group, None if name in tables else limit))
    return wanted


def covering(cases):
    cases = list(cases)
    random.Random(cases[0].originalname).shuffle(cases)
    missing = values_to_cover(cases)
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
