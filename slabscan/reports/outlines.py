"""Outlines of the clusters, which the executors compute from one read of the labelled rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ..engine.records import ArrowBatches
from ..engine.resources import Resources
from ..errors import InputError
from ..files.maps import DEGREES
from ..geography import find_degrees
from ..names import unique_names
from ..pipeline.outcome import CHECKSUM, Outcome
from ..points.cluster_index import ClusterIndex
from ..points.fingerprints import CHECKSUM_MASK, fingerprints_of
from ..points.groups import with_group_numbers
from ..points.reader import KEY, PointReader
from ..points.reference_systems import described_column
from ..points.table import Table, plain_name
from ..rows.choice import scan_once
from ..space import Space
from .outlining.cells import CLUSTER_SHIFT, Cells, Grids, distinct
from .outlining.polygons import MOST_VERTICES, areas_of, outlines_of
from .plane import Plane

_CELLS_AT_ONCE = 1 << 22
_CLUSTERS_AT_ONCE = 1024
_CLUSTERS_PER_PARTITION = 100_000


def check_has_outlines(space: Space) -> None:
    if space.metric != "haversine" and (len(space.names) != 2 or space.metric == "cosine"):
        raise InputError(
            f"Outlines need haversine, or two coordinates and another metric than cosine. These "
            f"are {len(space.names)}, with {space.metric}. Use the plain table of clusters."
        )


def with_outlines(outcome: Outcome, table: DataFrame, as_json: bool = False) -> DataFrame:
    """The table of clusters with `area` and `geometry`, as WKB or as GeoJSON."""
    count, plain = len(outcome.clusters.sizes), Table(table).plain_rows
    shapes = outline_rows(outcome, np.arange(count), as_json)
    shapes = outcome.detach(
        shapes, outcome.clusters.totals.clustered_checksum, count * MOST_VERTICES // 10
    )
    *groups, cluster = map(plain_name, range(len(outcome.labelled.groups) + 1))
    keyed = with_group_numbers(plain, groups).withColumn("cluster", F.col(cluster))
    joined = keyed.join(shapes, [*outcome.labelled.reader.group_columns, "cluster"], "left")
    ours = [f"{outcome.settings.prefix}area", "geometry"]
    # Spark sorts by ranges only after a sample, which costs more than a few clusters do.
    in_order = joined.repartition(1).sortWithinPartitions(*groups, cluster)
    rows = in_order if count <= _CLUSTERS_PER_PARTITION else joined.orderBy(*groups, cluster)
    return rows.select(*plain.columns, "area", "geometry").toDF(
        *unique_names([*table.columns, *ours])
    )


def outline_crs(outcome: Outcome) -> Any:
    """As `write_map` takes it."""
    columns = outcome.columns
    described = described_column(columns.table, columns.coordinates[0])
    if described is not None:
        return described.get("crs", DEGREES)
    is_in_degrees = any(axis.is_geographic for axis in columns.axes) or find_degrees(
        outcome.space.names
    )
    return DEGREES if outcome.space.metric == "haversine" or is_in_degrees else None


def grids_of(outcome: Outcome, chosen: NDArray[np.intp], plane: Plane) -> Grids:
    places = plane.of_points(outcome.clusters.smallest[chosen])
    return Grids.near(places, outcome.longest_links(chosen), plane)


def outline_rows(outcome: Outcome, chosen: NDArray[np.intp], as_json: bool = False) -> DataFrame:
    """The chosen clusters' keys, their `place` among those, `area`, `geometry` and CHECKSUM."""
    labelled, plane = outcome.labelled, Plane.of(outcome.space, outcome.sample.points)
    resources = Resources(outcome.rows.sparkSession)
    rows = int(outcome.clusters.sizes[chosen].sum())
    partitions = max(
        resources.cores, rows // _CELLS_AT_ONCE // 4, len(chosen) // _CLUSTERS_PER_PARTITION
    )
    grids, index = grids_of(outcome, chosen, plane), outcome.cluster_index(chosen)
    task = _Outlining(labelled.reader, plane, grids, index, partitions, as_json)
    found = scan_once(labelled, resources, outcome.saved, outcome.is_on_driver, task.find_cells)
    schema = from_arrow_schema(task.schema)
    return found.shuffle(_SomeCells).to_frame(resources.spark, partitions, task.trace, schema)


class _SomeCells(NamedTuple):
    partition: int
    cells: Cells
    checksum: int  # of some of the rows, such that all the records together have that of all


@dataclass(frozen=True)
class _Outlining:
    reader: PointReader
    plane: Plane
    grids: Grids
    clusters: ClusterIndex
    partitions: int
    as_json: bool

    @property
    def keys(self) -> dict[str, NDArray]:
        return self.clusters.as_columns(self.reader.group_columns)

    @property
    def schema(self) -> pa.Schema:
        keys = [(name, pa.from_numpy_dtype(values.dtype)) for name, values in self.keys.items()]
        shapes = ("geometry", pa.string() if self.as_json else pa.binary())
        return pa.schema(
            [*keys, ("place", pa.int64()), ("area", pa.float64()), shapes, (CHECKSUM, pa.int64())]
        )

    def find_cells(self, batches: ArrowBatches) -> Iterator[_SomeCells]:
        waiting, count, checksum = [], 0, 0
        for rows in self.reader.tables(batches):
            coordinates, usable = self.reader.coordinates(rows)
            ids = rows[KEY].fill_null(-1).to_numpy()[usable]
            groups = coordinates[:, : self.reader.space.group_axes]
            clusters = self.clusters.find(groups, ids)
            waiting.append(self.grids.cells_of(self.plane.of_rows(coordinates), clusters))
            checksum += int((fingerprints_of(coordinates) & CHECKSUM_MASK) @ (clusters >= 0))
            count += len(waiting[-1])
            if count >= _CELLS_AT_ONCE:
                yield from self._addressed(distinct(waiting), checksum)
                waiting, count, checksum = [], 0, 0
        if count:
            yield from self._addressed(distinct(waiting), checksum)

    def trace(self, records: Iterator[_SomeCells]) -> ArrowBatches:
        waiting, checksum = [np.empty(0, np.int64)], 0
        for record in records:
            waiting.append(record.cells)
            checksum += record.checksum
            if sum(map(len, waiting[1:])) > max(_CELLS_AT_ONCE, len(waiting[0])):
                waiting = [distinct(waiting)]
        cells = distinct(waiting)
        starts = np.flatnonzero(np.diff(cells >> CLUSTER_SHIFT, prepend=-1))
        for some in np.split(cells, starts[::_CLUSTERS_AT_ONCE])[1:]:
            yield self._rows(some, checksum)
            checksum = 0

    def _addressed(self, cells: Cells, checksum: int) -> Iterator[_SomeCells]:
        step = math.ceil(len(self.grids.origins) / self.partitions) << CLUSTER_SHIFT
        ends = np.searchsorted(cells, np.arange(1, self.partitions) * step)
        for partition, theirs in enumerate(np.split(cells, ends)):
            if len(theirs):
                yield _SomeCells(partition, theirs, checksum)
                checksum = 0

    def _rows(self, cells: Cells, checksum: int) -> pa.RecordBatch:
        clusters, shapes = outlines_of(cells, self.grids)
        checksums = np.zeros(len(clusters), np.int64)
        checksums[0] = checksum
        stored = shapely.to_geojson(shapes) if self.as_json else shapely.to_wkb(shapes)
        keys = [values[clusters] for values in self.keys.values()]
        areas = areas_of(shapes, self.grids.is_globe)
        return pa.record_batch([*keys, clusters, areas, stored, checksums], schema=self.schema)
