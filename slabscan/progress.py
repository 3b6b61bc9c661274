"""Times the phases of a run, and shows them on a terminal or in a notebook."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO


class TaskCounter(NamedTuple):
    total: int
    done: Callable[[int], int | None]  # given the total; None while they are not running


class Progress:
    def __init__(self, stream: TextIO | None = None, logs_phases: bool = False) -> None:
        self.seconds: dict[str, float] = {}
        self._stream, self._logs_phases = stream, logs_phases
        self._width = 0  # of the line that is shown

    @classmethod
    def in_python(cls, is_wanted: bool = True) -> Progress:
        """A notebook shows the error stream in red, so there the other one is used."""
        stream = sys.stdout if _is_notebook(sys.stdout) else sys.stderr
        return cls(stream if is_wanted and _can_redraw(stream) else None)

    @contextmanager
    def phase(self, name: str, tasks: TaskCounter | None = None) -> Iterator[None]:
        if self._logs_phases:
            self.say(f"Phase: {name}")
        started, done = time.perf_counter(), threading.Event()
        clock = threading.Thread(target=self._tick, args=(name, started, done, tasks), daemon=True)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join()
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - started, 3)

    def say(self, line: str) -> None:
        """Tell the user something that should not wait for the summary."""
        if self._stream:
            self._show("")
            print(line, file=self._stream, flush=True)
        else:
            logging.getLogger("slabscan").warning(line)

    def _tick(
        self, name: str, started: float, done: threading.Event, tasks: TaskCounter | None
    ) -> None:
        if not _can_redraw(self._stream):
            if tasks and self._stream:
                self._log_tasks(tasks, started, done)
            return
        finished = "".join(f"{phase} > " for phase in self.seconds)
        self._show(f"{finished}{name}")
        while not done.wait(0.5):
            count = tasks.done(tasks.total) if tasks else None
            share = f", {count} of {tasks.total} pairs of blocks" if tasks and count else ""
            self._show(f"{finished}{name} {time.perf_counter() - started:.0f} s{share}")
        self._show("")

    def _log_tasks(self, tasks: TaskCounter, started: float, done: threading.Event) -> None:
        """A line for each tenth of the work."""
        tenths = 0
        while not done.wait(1):
            count = tasks.done(tasks.total) or 0
            if 10 * count // tasks.total > tenths:
                tenths, seconds = 10 * count // tasks.total, time.perf_counter() - started
                self.say(f"Compared {count} of {tasks.total} pairs of blocks, in {seconds:.0f} s.")

    def _show(self, line: str) -> None:
        """Spaces wipe out the last line, since notebooks know no escape code for that."""
        if line or self._width:
            print(f"\r{' ' * self._width}\r{line}", end="", file=self._stream, flush=True)
        self._width = len(line)


def _is_notebook(stream: TextIO | None) -> bool:
    return any(kind.__module__.startswith("ipykernel") for kind in type(stream).__mro__)


def _can_redraw(stream: TextIO | None) -> bool:
    return stream is not None and (_is_notebook(stream) or stream.isatty())
