"""Spreads compiled loops, which release the GIL, over threads."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache

# Work is uneven, so a thread takes several small shares and not one large one.
SHARES_PER_THREAD = 8
# For a loop that takes only nanoseconds a point.
POINTS_PER_SHARE = 1 << 16
_MOST_THREADS = 1024


def in_shares[Result](
    work: Callable[[slice], Result], count: int, threads: int, least: int = 1
) -> list[Result]:
    """Call `work` on slices that cover range(count), each at least `least` long."""
    step = max(least, -(-count // (threads * SHARES_PER_THREAD)))
    if threads == 1 or count <= step:
        return [work(slice(0, count))]
    starts = range(0, count, step)
    waiting, results = deque(starts), {}

    def take_shares() -> None:
        try:
            while (start := _next(waiting)) is not None:
                results[start] = work(slice(start, min(start + step, count)))
        finally:
            waiting.clear()  # after an error or an interrupt, so that the other threads stop too

    helpers = [_pool().submit(take_shares) for _ in range(min(threads, len(starts)) - 1)]
    try:
        take_shares()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[start] for start in starts]


def _next(waiting: deque[int]) -> int | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


@cache
def _pool() -> ThreadPoolExecutor:
    """Starting threads anew for each step would take a quarter of the time of a small fit."""
    return ThreadPoolExecutor(_MOST_THREADS, "slabscan")


# A forked process has none of its parent's threads.
os.register_at_fork(after_in_child=_pool.cache_clear)
