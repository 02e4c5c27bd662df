"""Turns exceptions into plain GDB error messages, without a Python traceback."""

import signal
from contextlib import contextmanager
from functools import wraps
from typing import Any, Callable, Iterator

import gdb

FAILURES = (gdb.error, gdb.GdbError)
INTERRUPT = {signal.SIGINT}


@contextmanager
def without_traceback() -> Iterator[None]:
    try:
        yield
    except (gdb.error, UnicodeError) as error:
        raise gdb.GdbError(f"gcwhy: {error}") from None


def _decide_or_stop(decide: Callable[[], bool]) -> bool:
    try:
        with without_traceback():
            return decide()
    except gdb.GdbError as error:
        gdb.write(f"{error}\n", gdb.STDERR)
    except KeyboardInterrupt:  # from the pager
        pass
    return True


def stopping_on_error(decide: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """Decorates a method that tells GDB whether to stop. An error is printed, and stops.

    Ctrl-C also stops the program, but is deferred: a half-handled hit gives wrong figures.
    """
    @wraps(decide)
    def guarded(breakpoint: Any) -> bool:
        is_interrupted = False
        while True:
            try:
                signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPT)
                break
            except KeyboardInterrupt:
                is_interrupted = True
        try:
            must_stop = _decide_or_stop(lambda: decide(breakpoint))
            is_interrupted |= signal.sigtimedwait(INTERRUPT, 0) is not None
            if is_interrupted:
                gdb.write("Interrupted.\n")
            signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPT)
            return must_stop or is_interrupted
        except KeyboardInterrupt:
            return True
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPT)
    return guarded
