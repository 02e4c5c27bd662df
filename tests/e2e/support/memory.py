"""Checks on the member `memory` of `gcwhy heap`."""

PARTS = ["reachable", "uncertain", "garbage", "free", "external", "tables", "malloc_used",
         "malloc_free", "stack", "file", "jit", "unexplained"]

# Under GDB, gcwhy does not know which pages are resident.
RESIDENT_KEYS = [f"{part}_size" for part in [*PARTS[5:], "non_resident", "resident", "shared"]]


def sum_of_parts(memory):
    return sum(memory[f"{part}_size"] for part in PARTS) - memory["non_resident_size"]


def assert_is_explained(memory):
    assert sum_of_parts(memory) == memory["resident_size"]
    assert memory["unexplained_size"] <= 0.05 * memory["resident_size"]
