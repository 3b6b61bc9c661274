"""Spreads compiled loops, which release the GIL, over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# Work is uneven, so a thread takes several small shares and not one large one.
SHARES_PER_THREAD = 12


def in_shares(
    work: Callable[[slice], Result], count: int, threads: int, least: int = 1
) -> list[Result]:
    """Call `work` on slices that cover range(count), each at least `least` long."""
    step = max(least, -(-count // (threads * SHARES_PER_THREAD)))
    if threads == 1 or count <= step:
        return [work(slice(0, count))]
    shares = [slice(start, min(start + step, count)) for start in range(0, count, step)]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, shares))
