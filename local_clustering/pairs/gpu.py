"""Proposes pairs on a GPU, by products in half precision. The CPU then measures them as usual.

Why no neighbour is missed. The points are divided by a length that few exceed, and those few are
drawn in to a ball, which lengthens no distance and keeps every sum far below 65,504. The product
of (a, h(a), -1) and (b, -1, h(b)) is a.b - h(a) - h(b), as in `products.py`. With L for
(a.a + b.b + limit) / 2, which is at least |a||b| and at least |h(a)| + |h(b)|, the errors are:

- 2^-10 L, and a trace, from rounding a and b, each by 2^-11 of every value;
- 2^-11 L from rounding the two h;
- d 2^-22 L from summing in float32, even if that cuts off and does not round;
- 2^-9 L if the library sums in up to two parts, and rounds each to half precision;
- 2^-16 + 2^-17 L from values so small that they round by 2^-25, for d up to 16,384.

The last rounding cannot make a sum negative. The halves are lowered by (2^-8 + d 2^-21) L + 2^-15
together, which is more.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .products import Pairs, Positions, lowered_halves

_RADIUS = 64
_MOST_TILE, _LEAST_TILE = 1 << 15, 1 << 10
_PRODUCTS_AT_ONCE = 1 << 25


class NoGpu(Exception):
    pass


@dataclass(frozen=True)
class Gpu:
    arrays: Any  # CuPy, or any module with NumPy's interface
    memory: int  # bytes that are free

    @classmethod
    def open(cls, number: int = 0) -> Gpu:
        """For the thread that calls this."""
        try:
            cupy = import_module("cupy")
        except ImportError:
            raise NoGpu("CuPy is not installed") from None
        try:
            # Where a task sees only its own GPU, that is the first.
            device = cupy.cuda.Device(number if number < cupy.cuda.runtime.getDeviceCount() else 0)
            device.use()
            return cls(cupy, device.mem_info[0] + cupy.get_default_memory_pool().free_bytes())
        except RuntimeError as error:
            raise NoGpu(str(error)) from None

    @property
    def tile(self) -> int:
        """A tile's products take an eighth of the memory at most."""
        return int(np.clip(2 ** int(np.log2(self.memory / 16) / 2), _LEAST_TILE, _MOST_TILE))


class GpuProposer:
    def __init__(self, factors: NDArray[np.float32], rows: NDArray[np.int32], gpu: Gpu) -> None:
        self._rows = rows
        self._factors, self._gpu, self._kept = factors, gpu, dict[tuple[int, int], Any]()
        some = factors[:: len(factors) // 4096 + 1]
        self._length = max(1.0, float(np.quantile(np.linalg.norm(some, axis=1), 0.9)))

    def pairs(self, ones: Positions, others: Positions, is_diagonal: bool) -> Iterator[Pairs]:
        xp, left, right = self._gpu.arrays, self._on_gpu(ones), self._on_gpu(others)
        left = xp.concatenate([left[:, :-2], left[:, :-3:-1]], axis=1)
        products = left @ right.T
        if is_diagonal:
            xp.fill_diagonal(products, -1)
        # Most rows have no neighbour in a tile, and their maxima show that cheaply.
        found, step = xp.flatnonzero(products.max(axis=1) >= 0), _PRODUCTS_AT_ONCE // len(right)
        for first in range(0, len(found), step):
            some = found[first : first + step]
            places, columns = xp.nonzero(products[some] >= 0)
            pairs = xp.stack([some[places], columns], axis=1).astype(xp.int32)
            pairs = pairs[pairs[:, 1] < pairs[:, 0]] if is_diagonal else pairs
            pairs = pairs if isinstance(pairs, np.ndarray) else pairs.get()
            yield np.column_stack([self._rows[ones][pairs[:, 0]], self._rows[others][pairs[:, 1]]])

    def _on_gpu(self, positions: Positions) -> Any:
        """Whole tiles stay on the GPU until they fill half of it. The others travel each time."""
        if not isinstance(positions, slice):
            return self._upload(self._factors[positions])
        key = positions.start, positions.stop
        rows = self._kept[key] if key in self._kept else self._upload(self._factors[positions])
        if len(self._kept) * rows.nbytes < self._gpu.memory / 2:
            self._kept[key] = rows
        return rows

    def _upload(self, factors: NDArray[np.float32]) -> Any:
        xp, dimensions = self._gpu.arrays, factors.shape[1]
        points = xp.asarray(factors) / self._length
        points *= _RADIUS / xp.maximum(xp.linalg.norm(points, axis=1, keepdims=True), _RADIUS)
        rounding, limit = 2.0**-8 + (dimensions + 32) * 2.0**-21, self._length**-2
        # Tensor cores want a multiple of eight columns.
        rows = xp.zeros((len(points), (dimensions + 9) // 8 * 8), xp.float16)
        rows[:, :dimensions], rows[:, -1] = points, -1
        rows[:, -2] = lowered_halves((points * points).sum(axis=1), rounding, limit) - 2.0**-16
        return rows
