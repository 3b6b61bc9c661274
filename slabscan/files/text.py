"""Delimited and aligned text as a table of strings, parsed in parallel by Spark."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ..names import find_column, listing
from ..points.columns import plain_name
from ..points.table import PARSE_ERROR, Table
from .decimals import decimal_mark, is_number
from .dialect import LEADING_HASH, Dialect, Head, TextOptions, read_head
from .storage import Location

_JAVA_ENCODINGS = {
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
    "utf-32-le": "UTF-32LE",
    "utf-32-be": "UTF-32BE",
    "cp932": "windows-31j",
    "cp949": "x-windows-949",
    "mac-roman": "x-MacRoman",
}
_PADDING = ' \t"\ufeff#'
_LONGEST_SHOWN = 80


def read_text(
    spark: SparkSession,
    files: Sequence[Location],
    wanted: Sequence[str],
    options: TextOptions,
    partitions: Sequence[str],
) -> Table:
    """Each file is read by its own header, so their columns may come in any order.

    Each of the `partitions` becomes a column, read from directories named like day=1.
    """
    alike: dict[Dialect, list[tuple[Location, Head]]] = defaultdict(list)
    values: dict[str, set[str]] = {name: set() for name in wanted}
    for file in files:
        head = read_head(file, wanted, options)
        for name in wanted:
            values[name].update(head.values(name))
        # Only the first file's rows are kept, since a directory may hold thousands.
        kept = head if head.dialect not in alike else Head(head.dialect, [], head.may_break_lines)
        alike[head.dialect].append((file, kept))
    spellings: dict[str, str] = {}
    frames = []
    for dialect, group in alike.items():
        names = _unique(_column_names(group[0][1]), wanted)
        cells = _cells(spark, dialect, group)
        rows = _rows(cells, dialect, len(names), wanted, trusts_encoding=bool(options.encoding))
        shared = [spellings.setdefault(name.casefold(), name).casefold() for name in names]
        frames.append(
            rows.toDF(*(plain_name(list(spellings).index(name)) for name in shared), PARSE_ERROR)
        )
    rows = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    partitions = [name for name in partitions if name.casefold() not in spellings]
    rows = rows.select(
        *map(plain_name, range(len(spellings))), *map(_partition_value, partitions), PARSE_ERROR
    )
    columns = [*spellings.values(), *partitions]
    numeric = [name for name in wanted if all(map(is_number, values[name]))]
    mark = options.decimal or decimal_mark(value for name in wanted for value in values[name])
    return Table(
        rows.toDF(*columns, f"slabscan {PARSE_ERROR}"),
        has_parse_errors=True,
        decimal_mark=mark,
        number_columns=tuple(columns[find_column(name, columns)] for name in numeric),
    )


def _partition_value(name: str) -> Column:
    escaped = F.regexp_extract(F.input_file_name(), rf".*/\Q{name}\E=([^/]*)/", 1)
    # Escaped once in the directory's name, and once more in its URI.
    for _ in range(2):
        escaped = F.url_decode(
            F.regexp_replace(
                F.replace(escaped, F.lit("+"), F.lit("%2B")), "%(?![0-9A-Fa-f]{2})", "%25"
            )
        )
    return F.nullif(escaped, F.lit("__HIVE_DEFAULT_PARTITION__"))


def _column_names(head: Head) -> list[str]:
    """Without the empty columns that a trailing separator leaves."""
    names = list(head.dialect.names)
    while not names[-1] and not any(any(record[len(names) - 1 :]) for record in head.records):
        names.pop()
    return [name or f"column{place + 1}" for place, name in enumerate(names)]


def _unique(names: list[str], wanted: Sequence[str]) -> list[str]:
    """Spark and Parquet refuse names that differ only in case, so repeats are numbered."""
    taken = {name.casefold() for name in names}
    chosen = {find_column(name, names) for name in wanted}
    seen, unique = set(), list(names)
    for place in sorted(range(len(names)), key=lambda place: place not in chosen):
        repeat = 1
        while unique[place].casefold() in seen or (
            repeat > 1 and unique[place].casefold() in taken
        ):
            repeat += 1
            unique[place] = f"{names[place]}_{repeat}"
        seen.add(unique[place].casefold())
    return unique


def _cells(spark: SparkSession, dialect: Dialect, group: list[tuple[Location, Head]]) -> DataFrame:
    """Every line's cells, with spare columns to show where a line has too many."""
    paths = [file.literal for file, _ in group]
    columns = list(map(plain_name, range(len(dialect.names) + 2)))
    is_wide = dialect.encoding.startswith(("utf-16", "utf-32"))
    reader = spark.read.options(
        encoding=_JAVA_ENCODINGS.get(dialect.encoding, dialect.encoding),
        recursiveFileLookup=True,  # or else a directory k=v adds a column of a guessed type
        multiLine=is_wide or (not dialect.is_aligned and _breaks_lines(spark, group)),
    )
    if not dialect.is_aligned:
        schema = ", ".join(f"{column} string" for column in columns)
        cells = reader.csv(paths, schema, sep=dialect.separator, escape='"')
        return cells.withColumn("c0", _without_bom("c0"))
    lines = reader.csv(paths, "line string", sep="\x01", quote="\x02")
    line = F.regexp_replace(_without_bom("line"), LEADING_HASH, "#")
    found = lines.select(F.regexp_extract_all(line, F.lit(dialect.separator), 0).alias("cells"))
    unquoted = (
        F.btrim(F.expr(f"get(cells, {place})"), F.lit('"')) for place in range(len(columns))
    )
    return found.select(*unquoted).toDF(*columns)


def _without_bom(column: str) -> Column:
    return F.expr(f"if(startswith({column}, '\ufeff'), substring({column}, 2), {column})")


def _breaks_lines(spark: SparkSession, group: list[tuple[Location, Head]]) -> bool:
    """Whether quotes may hold line ends, so that a file cannot be split at any line."""
    if any(head.may_break_lines for _, head in group):
        return True
    unseen = [file.literal for file, head in group if head.may_break_lines is None]
    odd_quotes = "(octet_length(value) - octet_length(replace(value, '\"'))) % 2 = 1"
    return (
        bool(unseen)
        and spark.read.text(unseen).where(F.col("value").contains('"') & F.expr(odd_quotes)).count()
        > 0
    )


def _rows(
    cells: DataFrame, dialect: Dialect, width: int, wanted: Sequence[str], trusts_encoding: bool
) -> DataFrame:
    """The lines that are rows, each with a last column that says what is wrong with it."""
    columns = [F.col(name) for name in cells.columns]
    telling = sorted({0, *(find_column(name, dialect.names) for name in wanted[:2])})
    # Lines above the data are known by their text, which also finds a header that is repeated.
    skipped = [_reads(columns, telling, record) for record in dialect.above_data]
    skipped.append(_is_blank(columns[0]) & _is_blank(F.concat_ws("", *columns)))
    lacks_cells = columns[width - 1].isNull() if dialect.is_aligned else _is_blank(columns[1])
    is_comment = F.coalesce(columns[0].startswith("#"), F.lit(False))
    skipped.append(is_comment & lacks_cells & F.coalesce(*columns[max(width - 1, 1) :]).isNull())
    line = F.concat_ws(" " if dialect.is_aligned else dialect.separator, *columns)
    problems = [(F.coalesce(*columns[width:]).isNotNull(), _misfit("more", dialect))]
    if dialect.is_aligned:
        problems.append((lacks_cells, _misfit("fewer", dialect)))
    else:
        swallowed = columns[width - 1].isNull() & line.endswith("\n")
        problems.append((swallowed, "opens a quote that never closes. Close it, or double it."))
    if not trusts_encoding:
        remedy = "Name the file's encoding with --encoding, such as cp1252."
        is_garbled = F.greatest(*(column.contains("\ufffd") for column in columns))
        problems.append((is_garbled, f"is not {dialect.encoding} text. {remedy}"))
    shown = F.substring(line, 1, _LONGEST_SHOWN)
    parse_errors = (
        F.when(found, F.concat(F.lit("The line '"), shown, F.lit(f"' {why}")))
        for found, why in problems
    )
    return cells.where(~reduce(operator.or_, skipped)).select(
        *columns[:width], F.coalesce(*parse_errors)
    )


def _reads(columns: list[Column], places: list[int], record: tuple[str, ...]) -> Column:
    def matches(place: int) -> Column:
        cell = record[place].strip(_PADDING) if place < len(record) else ""
        text = F.coalesce(columns[place], F.lit(""))
        return text.contains(cell) & (
            F.btrim(text, F.lit(_PADDING)) == cell
        )  # the quick test first

    return reduce(
        operator.and_,
        map(matches, sorted(places, key=lambda place: not any(record[place : place + 1]))),
    )


def _is_blank(column: Column) -> Column:
    return column.isNull() | (F.trim(column) == "")


def _misfit(comparison: str, dialect: Dialect) -> str:
    return (
        f"has {comparison} cells than the header ({listing(dialect.names)}). "
        "Correct the line, or name the separator with --separator."
    )
