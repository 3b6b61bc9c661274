"""What the cluster has to offer, asked in ways that Spark Connect allows too."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import psutil
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from ..devices import open_gpu
from ..errors import InputError
from ..local_clustering.pairs.gpu import Gpu, NoGpu
from .session import is_classic, setting

TASK_MEMORY_SETTING = "spark.slabscan.taskMemory"
_ASSUMED_TASK_MEMORY, _LEAST_TASK_MEMORY = 2 << 30, 256 << 20
# What a worker's libraries take, and what they reserve: Arrow alone reserves 1 GiB.
_LIBRARIES, _RESERVED_ADDRESS_SPACE = 300 << 20, 1536 << 20
_LEAST_JVM_OVERHEAD = 384 << 20


@dataclass(frozen=True)
class Resources:
    spark: SparkSession

    @cached_property
    def cores(self) -> int:
        """Tasks that can run at once."""
        if is_classic(self.spark):
            cores = self.spark.sparkContext.defaultParallelism
        else:
            # Spark gives a range one partition for each core.
            cores = self.spark.range(1 << 16).select(F.spark_partition_id()).distinct().count()
        return max(1, cores // int(self._setting("spark.task.cpus") or 1))

    @property
    def executor_cores(self) -> int | None:
        """None where an executor has its whole machine."""
        if self._is_local:
            return self.cores * int(self._setting("spark.task.cpus") or 1)
        cores = self._setting("spark.executor.cores")
        return int(cores) if cores else None

    def threads(self, slabs: int) -> int | None:
        """For `task_threads`: a lone slab may use its whole executor."""
        return self.executor_cores if slabs == 1 else 1

    def tasks_done(self, total: int) -> int | None:
        """Of the running stage that has this many tasks. Spark Connect does not say."""
        if not is_classic(self.spark):
            return None
        tracker = self.spark.sparkContext.statusTracker()
        stages = filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))
        return next((each.numCompletedTasks for each in stages if each.numTasks == total), None)

    @property
    def task_memory(self) -> int:
        """Bytes that one task's Python may use."""
        if given := self._setting(TASK_MEMORY_SETTING):
            return _bytes(given)
        if self._is_local:
            return machine_memory() // 2
        heap = _bytes(self._setting("spark.executor.memory") or "1g")
        cores = self.executor_cores or 1
        # Spark enforces this one as a limit on each worker's address space.
        if given := self._setting("spark.executor.pyspark.memory"):
            return max(_LEAST_TASK_MEMORY, _bytes(given) // cores - _RESERVED_ADDRESS_SPACE)
        if given := self._setting("spark.executor.memoryOverhead"):
            for_python = _bytes(given) - max(_LEAST_JVM_OVERHEAD, heap // 10)
            return max(_LEAST_TASK_MEMORY, for_python // cores - _LIBRARIES)
        return max(_ASSUMED_TASK_MEMORY, heap)

    @property
    def heap(self) -> int:
        """Bytes of the smallest JVM, which bounds what can be broadcast."""
        roles = ["driver"] if self._is_local else ["driver", "executor"]
        return min(_bytes(self._setting(f"spark.{role}.memory") or "1g") for role in roles)

    @property
    def _is_local(self) -> bool:
        return bool(re.fullmatch(r"local(\[.*\])?", self._setting("spark.master") or ""))

    def _setting(self, name: str) -> str | None:
        return setting(self.spark, name)


def task_threads(allowed: int | None) -> int:
    """On an executor: the task's own CPUs, or more where it is `allowed` them (None for all)."""
    context = TaskContext.get()
    usable = os.process_cpu_count() or 1
    return max(context.cpus() if context else 1, min(allowed or usable, usable))


def task_gpu(device: str | None) -> Gpu | None:
    """By default, the one that Spark has given the task, if there is one and CuPy can use it."""
    context = TaskContext.get()
    given = context.resources().get("gpu") if context else None
    number = int(given.addresses[0]) if given and given.addresses[0].isdigit() else 0
    if device == "cuda":
        return open_gpu(number)
    with suppress(NoGpu):
        return Gpu.open(number) if given and device is None else None
    return None


def machine_memory() -> int:
    """Bytes of this machine, or of the container if that is less."""
    memory = psutil.virtual_memory().total
    try:
        with open("/sys/fs/cgroup/memory.max") as limit:  # noqa: PTH123
            return min(memory, int(limit.read()))
    except OSError, ValueError:
        return memory


def _bytes(size: str) -> int:
    """A size as Spark writes it. A bare number is in MiB."""
    match = re.fullmatch(r"(\d+)(?:([kmgt])b?|(b))?", size.strip().lower())
    if not match:
        raise InputError(f"'{size}' is no amount of memory. Write it like 512m or 4g.")
    return int(match[1]) << 10 * "bkmgt".index(match[2] or match[3] or "m")
