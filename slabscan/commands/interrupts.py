"""Ctrl-C and SIGTERM stop a command until its commit begins, and are too late from then on."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

# A scheduler stops a job with SIGTERM.
SIGNALS = (signal.SIGINT, signal.SIGTERM)
SECONDS_TO_EXIT = 15


@dataclass
class _State:
    is_interrupted: bool = False
    is_postponing: bool = False
    is_too_late: bool = False


_state = _State()


@contextmanager
def interruptible() -> Iterator[None]:
    """After a signal, any error becomes KeyboardInterrupt: py4j and imports turn it into others."""
    global _state
    _state, unraisable_hook = _State(), sys.unraisablehook
    disabled_level = logging.root.manager.disable

    def resend_if_lost(lost: Any) -> None:
        """Python drops an exception that is raised in a finalizer, and py4j has many of those."""
        if not _state.is_interrupted:
            unraisable_hook(lost)
        elif lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGTERM)).start()

    with _restoring_handlers(), warnings.catch_warnings():
        try:
            sys.unraisablehook = resend_if_lost
            _set_handlers(dict.fromkeys(SIGNALS, _on_signal))
            yield
        except Exception as error:
            if not _state.is_too_late and (_state.is_interrupted or _follows_interrupt(error)):
                raise KeyboardInterrupt from None
            raise
        finally:
            sys.unraisablehook = unraisable_hook
            logging.disable(disabled_level)
            _state = _State()


@contextmanager
def starting_spark(postpone: bool) -> Iterator[None]:
    """Take SIGINT back from PySpark, whose handler calls the JVM in the midst of another call.

    With `postpone`, a first signal takes effect only at the end of the block.
    """
    with _restoring_handlers():
        _state.is_postponing = postpone
        try:
            yield
        finally:
            _state.is_postponing = False
    _raise_if_interrupted()


def ignore_interrupts() -> None:
    """For the rest of the command, so that one that was interrupted has never saved a result."""
    _raise_if_interrupted()
    _state.is_too_late = True


def end_child_processes() -> None:
    """A JVM that is still starting would not notice that its parent has gone."""
    import psutil  # here, to keep it out of the time before the handlers are set

    def terminate_children(parent: psutil.Process) -> Iterator[psutil.Process]:
        for child in parent.children():
            with suppress(psutil.NoSuchProcess):
                child.suspend()  # or Spark's launch script could start another meanwhile
                yield from terminate_children(child)
                child.terminate()
                child.resume()
                yield child

    terminated = list(terminate_children(psutil.Process()))
    psutil.wait_procs(psutil.Process().children(), SECONDS_TO_EXIT)
    for process in terminated:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _on_signal(*_: Any) -> None:
    if _state.is_too_late:
        os.write(2, b"slabscan: too late to stop; the outputs are being moved into place.\n")
        return
    logging.disable()  # py4j logs a stack trace for an interrupted call
    warnings.simplefilter("ignore")  # and PySpark then warns that it cannot stop its JVM
    is_first, _state.is_interrupted = not _state.is_interrupted, True
    if not (is_first and _state.is_postponing):
        raise KeyboardInterrupt


def _raise_if_interrupted() -> None:
    if _state.is_interrupted:
        raise KeyboardInterrupt


def _follows_interrupt(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


@contextmanager
def _restoring_handlers() -> Iterator[None]:
    handlers = {number: signal.getsignal(number) for number in SIGNALS}
    try:
        yield
    finally:
        _set_handlers(handlers)


def _set_handlers(handlers: dict[signal.Signals, Any]) -> None:
    if threading.current_thread() is threading.main_thread():
        for number, handler in handlers.items():
            signal.signal(number, handler)
