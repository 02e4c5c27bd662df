"""Adds everything to GDB. It changes no setting, and sets no breakpoint."""

from . import breaking, measuring, places, recording, reports, runs, settings, signals, values


def register() -> None:
    for module in (settings, runs, places, signals, reports, recording, breaking, measuring,
                   values):
        module.register()
