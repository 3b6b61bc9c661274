"""What the commands share: a checked input, a Spark session, and safely replaced outputs."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ..engine.failures import blaming, explained_failures
from ..errors import InputError
from ..files.commit import commit, is_unfinished, recover, refuse_unfinished
from ..files.conversion import Staging
from ..files.maps import is_map
from ..files.outputs import Output, check_apart
from ..files.reading import Input
from ..files.storage import Location, is_surely_local, locate, locate_uri
from ..files.text.head import TextOptions
from ..points.table import Table
from ..progress import Progress
from ..reports.summary import aligned
from ..settings import Spelling
from .compile import compile_meanwhile
from .interrupts import ignore_interrupts
from .spark import QUICK_START, is_submitted, job_session

OUTPUT, CLUSTERS, REPORT, MODEL = "--output", "--clusters", "--report", "--save-model"
_OUTPUT_NAMES = {OUTPUT: "output", CLUSTERS: "clusters", REPORT: "report", MODEL: "save_model"}
# Endings that would promise a format in which no table is written.
_OTHER_FORMAT = re.compile(
    r"\.(arrow|avro|delta|feather|ipc|orc|db|duckdb|sql|sqlite|xls[mx]?|ods"
    r"|asc|dat|psv|tab|tsv|txt|json|jsonl|ndjson|xml|yaml|md|html?|pdf|png|svg|tiff?"
    r"|dbf|fgb|gdb|geojsonl?|gml|gpkg|gpx|km[lz]|shp|topojson|wk[bt]|e57|la[sz]|pcd|ply|pts|xyz"
    r"|h5|hdf5?|mat|nc|np[yz]|pickle|pkl|rds|7z|bz2|t?gz|tar|xz|zip|zst)"
)


@dataclass
class Job:
    spark: SparkSession
    input: Input
    outputs: dict[str, Output]
    progress: Progress
    overwrite: bool

    def read(self, coordinates: Sequence[str], others: Sequence[str]) -> Table:
        output = self.outputs.get(OUTPUT)
        staging = Staging(output.staging.child("input"), output.is_file) if output else None
        with self.progress.phase("open"), blaming(self.input.path or self.input.table or ""):
            table = self.input.open(self.spark, coordinates, others, staging)
            table.rows.schema  # noqa: B018 (Spark Connect opens the input only when asked)
            if not self.input.is_files:
                self._keep_clear_of_files(table.rows)
            return table

    def check_usable(self, rows: int) -> None:
        if not rows and any(each.place.exists() for each in self.outputs.values()):
            raise InputError(
                "The input has no row with all its coordinates, so the earlier output is kept. "
                "Check the input and --columns."
            )

    def commit(self, summary: dict[str, Any]) -> None:
        ignore_interrupts()
        commit(self.outputs.values(), summary, self.overwrite)

    def describe_outputs(self) -> str:
        return aligned(
            {"Written": ", ".join(str(output.place) for output in self.outputs.values())}
        )

    def _keep_clear_of_files(self, rows: DataFrame) -> None:
        """A catalog table shows where it lies only through its files."""
        directories = {uri.rpartition("/")[0] for uri in rows.inputFiles()}
        places = [locate_uri(uri, self.spark) for uri in directories]
        for output in self.outputs.values():
            output.check(places, self.overwrite)


@contextmanager
def start_job(flags: Namespace) -> Iterator[Job]:
    """Checks all that it can before Spark starts, and leaves nothing staged behind."""
    # spark-submit pipes our output, so there the phases go line by line.
    source, progress = _input(flags), Progress(sys.stderr, flags.verbose or is_submitted())
    given = {
        flag: path for flag, name in _OUTPUT_NAMES.items() if (path := getattr(flags, name, None))
    }
    settings = dict(flags.conf)
    paths = [
        *given.values(),
        source.path or "",
        *(getattr(flags, name, None) or "" for name in ("model", "previous")),
    ]
    if not (is_submitted() or settings) and all(map(is_surely_local, paths)):
        _checked_outputs(flags, source, given, None)
        settings = QUICK_START if source.is_small() else {}
    compile_meanwhile()
    # The clean-up follows the session's end, or tasks that still run would write their files again.
    with (
        ExitStack() as clean_ups,
        job_session(flags.master, settings, flags.verbose) as spark,
        explained_failures(),
    ):
        outputs = _checked_outputs(flags, source, given, spark)
        for output in outputs.values():
            clean_ups.callback(output.clean_up)
            output.claim()
        yield Job(spark, source, outputs, progress, getattr(flags, "overwrite", False))


def _input(flags: Namespace) -> Input:
    text = TextOptions(
        flags.separator, flags.encoding, {"yes": True, "no": False}.get(flags.header)
    )
    spelling = Spelling.checked(flags.decimal, flags.date_format)
    return Input(
        flags.input, flags.table, flags.format, dict(flags.option), text, flags.layer, spelling
    )


def _checked_outputs(
    flags: Namespace, source: Input, paths: dict[str, str], spark: SparkSession | None
) -> dict[str, Output]:
    outputs = {flag: _output(flag, path, spark) for flag, path in paths.items()}
    check_apart(list(outputs.values()))
    if spark is None and is_unfinished(outputs.values()):
        return outputs  # the stopped run's other outputs may lie where only Spark can reach
    with blaming(", ".join(paths.values())):
        recover(outputs.values(), spark)
    model = getattr(flags, "model", None)
    for path in filter(None, [source.path if source.is_files else None, model]):
        refuse_unfinished(locate(path, spark))
    with blaming(source.path or ""):
        inputs: list[Location] = source.places(spark)
    if model:
        inputs.append(locate(model, spark))
    for output in outputs.values():
        with blaming(f"{output.flag} {output.place}"):
            output.check(inputs, flags.overwrite)
        if source.would_read(output.place, spark):
            raise InputError(
                f"{output.flag} {output.place} matches --input, so the next run would read it. "
                "Choose another path."
            )
    return outputs


def _output(flag: str, path: str, spark: SparkSession | None) -> Output:
    name = path.rstrip("/").lower()
    if flag == REPORT and not name.endswith((".html", ".htm")):
        raise InputError(f"{REPORT} writes a web page. Give it a name that ends in .html.")
    ending, has_outlines = PurePosixPath(name).suffix, flag == CLUSTERS and is_map(name)
    if _OTHER_FORMAT.fullmatch(ending) and flag in (OUTPUT, CLUSTERS) and not has_outlines:
        maps = ", in .geojson or .geoparquet for outlines" * (flag == CLUSTERS)
        raise InputError(
            f"{flag} cannot be written as {ending}. End its name in .csv for one CSV file{maps}, "
            "or in .parquet or nothing for a Parquet directory."
        )
    return Output.at(
        flag,
        locate(path, spark),
        is_file=flag == REPORT or has_outlines or (flag != MODEL and name.endswith(".csv")),
    )
