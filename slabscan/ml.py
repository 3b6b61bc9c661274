"""DBSCAN and HDBSCAN as pyspark.ml Estimators."""

from typing import Any, cast

from pyspark import keyword_only
from pyspark.ml import Estimator
from pyspark.ml import Model as MLModel
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasPredictionCol, HasWeightCol
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLWritable,
)
from pyspark.sql import DataFrame

from .api import fit, release
from .errors import InputError
from .model import Model
from .names import check_free
from .points.table import Table
from .progress import Progress
from .settings import Spelling

# Our own label columns are dropped, so they need only keep clear of the user's.
_PREFIX = "slabscan_fit_"
_KEYWORDS = {
    **{name: name for name in ("eps", "metric", "kernel", "slabs", "scale")},
    **{name: name for name in ("within", "where", "previous", "selection", "device")},
    "featuresCol": "columns",
    "minPts": "min_pts",
    "weightCol": "weight",
    "groupCols": "group_by",
    "timeCol": "time",
    "minClusterSize": "min_cluster_size",
    "maxEps": "max_eps",
    "minEps": "min_eps",
}


def _param(name: str, doc: str, converter: Any = TypeConverters.identity) -> Param[Any]:
    return Param(Params._dummy(), name, doc, converter)


class _Params(HasFeaturesCol, HasPredictionCol, HasWeightCol):
    eps = _param("eps", "the neighbourhood's radius, inclusive; or 'auto' or 'per-slab'")
    minPts = _param("minPts", "the neighbours that make a point core", TypeConverters.toInt)
    metric = _param("metric", "euclidean, haversine, manhattan, chebyshev or cosine")
    kernel = _param("kernel", "exact, ring, representatives, fdbscan or gfdbscan")
    slabs = _param("slabs", "exactly this many slabs", TypeConverters.toInt)
    groupCols = _param(
        "groupCols", "columns whose groups are clustered apart", TypeConverters.toListString
    )
    scale = _param("scale", "a number to divide each feature by, or 'standard'")
    timeCol = _param("timeCol", "a column of times", TypeConverters.toString)
    within = _param("within", "how far apart in time neighbours may be: seconds, or '10min'")
    minClusterSize = _param("minClusterSize", "smaller clusters become noise", TypeConverters.toInt)
    where = _param("where", "a condition in SQL on the rows to fit", TypeConverters.toString)
    previous = _param("previous", "the path of a model whose ids are kept", TypeConverters.toString)

    device = _param("device", "cpu or cuda", TypeConverters.toString)
    maxEps = _param("maxEps", "HDBSCAN's longest link")
    minEps = _param("minEps", "HDBSCAN keeps clusters together that are closer than this")
    selection = _param("selection", "eom or leaf, for HDBSCAN", TypeConverters.toString)

    def getEps(self) -> float | str:
        return self.getOrDefault(self.eps)

    def getMinPts(self) -> int:
        return self.getOrDefault(self.minPts)

    def setFeaturesCol(self, value: str) -> Any:
        return self._set(featuresCol=value)

    def setPredictionCol(self, value: str) -> Any:
        return self._set(predictionCol=value)

    def _given(self, param: Param[Any]) -> Any:
        return self.getOrDefault(param) if self.isDefined(param) else None


class _Estimator(Estimator["DBSCANModel"], _Params, DefaultParamsReadable, DefaultParamsWritable):
    _algorithm: str
    _input_kwargs: dict[str, Any]

    def setParams(self, **params: Any) -> Any:
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def setMinPts(self, value: int) -> Any:
        return self._set(minPts=value)

    def _fit(self, dataset: DataFrame) -> DBSCANModel:
        names = (name for name in _KEYWORDS if self.isDefined(name))
        keywords = {_KEYWORDS[name]: self.getOrDefault(name) for name in names}
        clustering = fit(dataset, algorithm=self._algorithm, prefix=_PREFIX, **keywords)
        try:
            return self._copyValues(DBSCANModel(clustering.model))
        finally:
            release(clustering)


class DBSCAN(_Estimator):
    """Clusters a vector or array column. The parameters are those of `slabscan.fit`."""

    _algorithm = "dbscan"

    @keyword_only
    def __init__(
        self,
        *,
        eps: float | str | None = None,
        minPts: int | None = None,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        metric: str | None = None,
        kernel: str | None = None,
        slabs: int | None = None,
        weightCol: str | None = None,
        device: str | None = None,
        groupCols: list[str] | None = None,
        scale: list[float] | str | None = None,
        timeCol: str | None = None,
        within: float | str | None = None,
        minClusterSize: int | None = None,
        where: str | None = None,
        previous: str | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)

    def setEps(self, value: float | str) -> DBSCAN:
        return self._set(eps=value)

    def _fit(self, dataset: DataFrame) -> DBSCANModel:
        if not (self.isDefined(self.eps) and self.isDefined(self.minPts)):
            raise InputError("DBSCAN has no default for eps or minPts. Set both.")
        return super()._fit(dataset)


class HDBSCAN(_Estimator):
    """As `DBSCAN`, with an Eps for each cluster. It needs `minClusterSize`."""

    _algorithm = "hdbscan"

    @keyword_only
    def __init__(
        self,
        *,
        minClusterSize: int | None = None,
        maxEps: float | str | None = None,
        minEps: float | str | None = None,
        selection: str | None = None,
        minPts: int | None = None,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        metric: str | None = None,
        slabs: int | None = None,
        groupCols: list[str] | None = None,
        scale: list[float] | str | None = None,
        where: str | None = None,
        previous: str | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)


class DBSCANModel(MLModel, _Params, MLReadable["DBSCANModel"], MLWritable):
    """Predicts the cluster of the nearest core point within Eps, or else -1."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def write(self) -> _Writer:
        return _Writer(self)

    @classmethod
    def read(cls) -> _Reader:
        return _Reader(cast(Any, cls))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        name, groups = self.getPredictionCol(), self._given(self.groupCols)
        check_free([name], dataset.columns, "Set predictionCol to another name.")
        features, time = self.getFeaturesCol(), self._given(self.timeCol)
        new = self.model._point_columns(Table(dataset), features, groups, time, Spelling())
        return self.model._predicted(new, name, Progress.in_python(), self._given(self.device))


class _Writer(DefaultParamsWriter):
    instance: Any

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self.instance.model.save(path)


class _Reader(DefaultParamsReader[Any]):
    def load(self, path: str) -> DBSCANModel:
        spark: Any = self.sparkSession
        metadata = self.loadMetadata(path, spark)
        instance = DBSCANModel(Model.load(spark, path))._resetUid(metadata["uid"])
        self.getAndSetParams(instance, metadata)
        return instance
