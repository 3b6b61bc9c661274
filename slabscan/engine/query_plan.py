"""What a DataFrame's physical plan says about reading it. A wrong guess costs only time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from .session import is_classic

_OPERATOR = re.compile(r"[\s:+*()\d-]*(.*)")
_ROW_BY_ROW = r"(AdaptiveSparkPlan|ColumnarToRow|Filter|Project|Sample)\b"
# The left side of such a join streams past the right, which is small.
_LOOKUP_JOIN = r"BroadcastHashJoin .*, (Inner|LeftOuter|LeftSemi|LeftAnti), BuildRight"
_CHEAP = re.compile(
    rf"{_ROW_BY_ROW}|{_LOOKUP_JOIN}|(BroadcastExchange|Union|LocalTableScan|Range)\b"
    r"|FileScan (parquet|orc) "
)
_KEEPS_ORDER = re.compile(f"{_ROW_BY_ROW}|{_LOOKUP_JOIN}")
# Delta and Hudi are Parquet scans too, but they move rows between files when they compact.
_PLAIN_PARQUET = re.compile(r"FileScan parquet .*Location: (InMemory|Catalog)FileIndex")
_REORDERING = ("Repartition", "RepartitionByExpression", "RebalancePartitions", "Sort")


@dataclass(frozen=True)
class QueryPlan:
    operators: list[str]  # depth first, and the left child first

    @classmethod
    def of(cls, rows: DataFrame) -> QueryPlan:
        frame: Any = rows
        if is_classic(rows.sparkSession):
            text = frame._jdf.queryExecution().executedPlan().toString()
        else:
            text = frame._explain_string().removeprefix("== Physical Plan ==")
        return cls([_OPERATOR.findall(line)[0] for line in text.splitlines() if line.strip()])

    @property
    def is_cheap_to_repeat(self) -> bool:
        """Whether running it again costs no more than reading a cache would."""
        for operator in self.operators:
            if operator.startswith("InMemoryTableScan"):
                return True  # what follows is the plan that filled the user's cache
            if not _CHEAP.match(operator):
                return False
        return True

    @property
    def only_reorders(self) -> bool:
        """Whether it would be cheap to repeat, but for shuffles and sorts."""
        rest = [each for each in self.operators if not each.startswith(("Exchange ", "Sort "))]
        return QueryPlan(rest).is_cheap_to_repeat

    @property
    def streams_parquet(self) -> bool:
        """Whether the rows come from plain Parquet files, in the order in which they are stored."""
        source = next((each for each in self.operators if not _KEEPS_ORDER.match(each)), "")
        return bool(_PLAIN_PARQUET.match(source))


def optimised(rows: DataFrame) -> DataFrame:
    """The same rows, from the plan that the optimiser makes of them."""
    return _rewritten(rows, lambda plan: plan)


def in_any_order(rows: DataFrame) -> DataFrame:
    """The same rows, without the sorts and repartitions that the plan ends in."""
    spark: Any = rows.sparkSession

    def without_reordering(plan: Any) -> Any:
        if plan.nodeName() in _REORDERING:
            return without_reordering(plan.child())
        if plan.nodeName() in ("Project", "Filter") and plan.deterministic():
            children = spark._jvm.PythonUtils.toSeq([without_reordering(plan.child())])
            return plan.withNewChildren(children)
        return plan

    return _rewritten(rows, without_reordering)


def _rewritten(rows: DataFrame, rewrite: Callable[[Any], Any]) -> DataFrame:
    """Spark Connect does not show its logical plans, so there the rows stay as they are."""
    spark: Any = rows.sparkSession
    if not is_classic(spark):
        return rows
    frame: Any = rows._jdf
    dataset = getattr(spark._jvm, frame.getClass().getName())
    plan = rewrite(frame.queryExecution().optimizedPlan())
    return DataFrame(dataset.ofRows(frame.sparkSession(), plan), spark)
