"""Adds gcwhy's commands to GDB: `source PREFIX/share/gcwhy/gcwhy-gdb.py`."""


def _load_gcwhy(script: str) -> None:
    # GDB runs this in the user's own Python namespace, so everything stays in a function.
    import importlib
    import os
    import sys

    if "gcwhy.extension" in sys.modules:
        return
    directory = os.path.dirname(os.path.realpath(script))
    sys.path.insert(0, directory)
    try:
        importlib.import_module("gcwhy.extension").register()
    finally:
        sys.path.remove(directory)


# If another script sources this one, __file__ is still that script.
_load_gcwhy(_load_gcwhy.__code__.co_filename)
del _load_gcwhy
