"""Registers the extension with GDB. Loading it changes no setting and sets no breakpoint."""

from . import breakpoints, gc_break, gc_measure, gc_record, reports, runs, settings, signals, values


def register() -> None:
    for module in (settings, runs, breakpoints, signals, reports, gc_record, gc_break, gc_measure,
                   values):
        module.register()
