"""python -m benchmarks [SUITE ...] runs the suites named, or all, and prints Markdown."""

import subprocess
import sys

from .measuring import WORK, suite_environment

SUITES = {
    "memory": "in_memory.standard",
    "sweeps": "in_memory.sweeps",
    "embeddings": "in_memory.many_dimensions",
    "dimensions": "dimensions.sweep",
    "cliffs": "dimensions.cliffs",
    "gpu": "on_gpu.run",
    "hdbscan": "hierarchy.run",
    "spark": "on_spark.against_the_copy",
    "baseline": "baseline.run",
    "files": "on_spark.many_files",
    "formats": "formats.run",
    "features": "features.run",
    "small": "small_jobs.run",
    "sedona": "sedona.run",
    "scale": "scale.run",
    "scale-hdbscan": "scale.hierarchy",
    "scale-embeddings": "scale.many_dimensions",
    "routing": "routing.run",
    "kernels": "kernel_speed.run",
    "quality": "quality.run",
}

names = sys.argv[1:] or list(SUITES)
if not set(names) <= set(SUITES):
    sys.exit(f"The suites are: {', '.join(SUITES)}")
WORK.mkdir(parents=True, exist_ok=True)
for name in names:  # each in a process, and so a JVM, of its own
    module, function = SUITES[name].split(".")
    program = f"from benchmarks.{module} import {function}; {function}()"
    subprocess.run([sys.executable, "-c", program], env=suite_environment(), check=True)
