"""Attaches to a hundred new processes of each runtime. tests/bench/soak.py goes further."""

import random

import pytest

from support.services import LOCKING_MODES, MODES, soak, soak_with_kills

ATTACHES = 100
ATTACHES_PER_KILL = 10

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]


@pytest.mark.parametrize("index", range(ATTACHES))
def test_the_process_is_unharmed(index, debian_service):
    modes = MODES + LOCKING_MODES * (debian_service.language == "libgc")
    seconds = soak(debian_service, modes[index % len(modes)])
    if index % ATTACHES_PER_KILL == ATTACHES_PER_KILL - 1:
        random.seed(index)
        soak_with_kills(debian_service, MODES[index % len(MODES)], seconds)
