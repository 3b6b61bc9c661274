"""Times the phases of a run, and shows them on a terminal."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, stream: TextIO | None = None, logs_phases: bool = False) -> None:
        self.seconds: dict[str, float] = {}
        self._stream, self._logs_phases = stream, logs_phases

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        if self._logs_phases:
            self.say(f"Phase: {name}")
        started, done = time.perf_counter(), threading.Event()
        clock = threading.Thread(target=self._tick, args=(name, started, done), daemon=True)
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
            print(_CLEAR_LINE * self._stream.isatty() + line, file=self._stream, flush=True)
        else:
            logging.getLogger("slabscan").warning(line)

    def _tick(self, name: str, started: float, done: threading.Event) -> None:
        if not self._stream or not self._stream.isatty():
            return
        finished = "".join(f"{phase} > " for phase in self.seconds)
        while not done.is_set():
            line = f"{finished}{name} {time.perf_counter() - started:.0f} s"
            print(_CLEAR_LINE + line, end="", file=self._stream, flush=True)
            done.wait(0.5)
        print(_CLEAR_LINE, end="", file=self._stream, flush=True)
