"""The command line's flags. This module imports nothing heavy, so that help comes at once."""

import argparse
import codecs
import csv
from typing import Any, NoReturn

from .. import __version__
from ..arguments import AUTO
from ..errors import InputError
from ..settings import KERNEL_NAMES, METRICS

_EXAMPLE = """example:
  slabscan cluster --input fixes.csv --output clustered.csv \\
      --columns lat,lon --metric haversine --eps 200m --min-pts 10"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="slabscan", description="Exact DBSCAN on Apache Spark.", epilog=_EXAMPLE)
    parser.add_argument("--version", action="version", version=f"slabscan {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    cluster = commands.add_parser(
        "cluster", help="label every row with its cluster", epilog=_EXAMPLE
    )
    _add_input(cluster, columns_required=True)
    _add_method(_add_space(cluster))
    _add_hdbscan(cluster)
    output = _add_output(cluster)
    output.add_argument(
        "--clusters",
        metavar="PATH",
        help="also write a table of the clusters, with outlines as .geojson or .geoparquet",
    )
    output.add_argument("--report", metavar="FILE.html", help="also write a page to look at")
    output.add_argument("--save-model", metavar="PATH", help="also write a model for predict")

    kdist = commands.add_parser("kdist", help="suggest Eps and draw the k-distance curve")
    _add_input(kdist, columns_required=True)
    _add_space(kdist)
    kdist.set_defaults(eps=AUTO)

    predict = commands.add_parser("predict", help="label new rows with a saved model")
    predict.add_argument("--model", required=True, metavar="PATH", help="made by --save-model")
    _add_input(predict, columns_required=False)
    _add_output(predict)

    commands.add_parser("compile", help="compile the kernels ahead of the first job").set_defaults(
        verbose=False
    )

    for command in (cluster, predict):
        command.add_argument(
            "--device", help="cpu or cuda (default: a GPU where Spark gives a task one)"
        )
    for command in (cluster, kdist, predict):
        _add_text(command)
        _add_spark(command)
    return parser


def _add_input(parser: argparse.ArgumentParser, columns_required: bool) -> None:
    group = parser.add_argument_group("input")
    source = group.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--input",
        type=_path,
        metavar="PATH",
        help="a file, directory or glob: Parquet, GeoParquet, ORC, JSON, text, xlsx, npy, LAS, "
        "LAZ, GeoJSON, GeoPackage, Shapefile or GPX",
    )
    source.add_argument("--table", metavar="NAME", help="a table in Spark's catalog")
    group.add_argument(
        "--format", help="any Spark source, such as delta (default: as the files show)"
    )
    group.add_argument(
        "--option",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for that source",
    )
    group.add_argument(
        "--columns",
        type=_names,
        required=columns_required,
        metavar="X,Y",
        help="the coordinates: names, positions from 1, ranges (e0..e9, 2-5), patterns (e*), "
        "parts (location.lat, xy[1]), a column of points, or one array column",
    )
    group.add_argument(
        "--layer", "--sheet", metavar="NAME", help="of a GeoPackage, a GPX file or a workbook"
    )
    group.add_argument("--group-by", type=_names, metavar="COLUMNS", help="treat each group apart")
    group.add_argument("--time", metavar="COLUMN", help="neighbours must be near in this too")
    group.add_argument("--where", metavar="SQL", help="use and write only the rows that meet this")


def _add_space(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("clustering")
    group.add_argument(
        "--min-pts",
        type=int,
        metavar="N",
        help="neighbours that make a point core; it counts itself",
    )
    group.add_argument(
        "--metric",
        help=f"{', '.join(METRICS)} (default: euclidean); "
        "haversine takes latitude, longitude in degrees",
    )
    group.add_argument(
        "--scale", metavar="A,B", help="a number to divide each column by, or standard"
    )
    group.add_argument(
        "--within", metavar="TIME", help="how near in --time: seconds, or 30s, 10min, 2h, 7d"
    )
    return group


def _add_method(group: Any) -> None:
    group.add_argument(
        "--eps",
        help="the neighbourhood's radius, auto or per-slab; with haversine, metres or 500m, 2km; "
        "several, such as 1,2,5, give a column each",
    )
    group.add_argument("--weight", metavar="COLUMN", help="count each row by this weight")
    group.add_argument(
        "--min-cluster-size", type=int, metavar="N", help="a cluster of fewer rows becomes noise"
    )
    group.add_argument(
        "--previous",
        type=_path,
        metavar="MODEL",
        help="keep this model's cluster ids; of a pattern's matches, the last before --save-model",
    )
    group.add_argument(
        "--kernel", default="exact", help=f"{', '.join(KERNEL_NAMES)} (default: exact)"
    )
    group.add_argument(
        "--slabs", type=int, metavar="N", help="exactly this many (default: as the data needs)"
    )
    group.add_argument(
        "--max-attempts", type=int, metavar="M", help="axes to try for a cut (default: all)"
    )


def _add_hdbscan(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("HDBSCAN (an Eps for each cluster; needs --min-cluster-size)")
    group.add_argument("--algorithm", help="dbscan (default) or hdbscan")
    group.add_argument(
        "--max-eps", metavar="EPS", help="the longest link; needed for more than one task holds"
    )
    group.add_argument("--min-eps", metavar="EPS", help="clusters that are closer stay together")
    group.add_argument("--selection", help="eom (default), or leaf for smaller clusters")


def _add_output(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("output")
    group.add_argument(
        "--output",
        type=_path,
        required=True,
        metavar="PATH",
        help="a Parquet directory, or one file if it ends in .csv",
    )
    group.add_argument(
        "--overwrite",
        action="store_true",
        help="replace earlier outputs, once the new ones are whole",
    )
    group.add_argument("--prefix", default="", help="put before the names of the new columns")
    return group


def _add_text(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("text input (detected unless given)")
    group.add_argument(
        "--separator", type=_separator, help="one character, tab, or space for aligned columns"
    )
    group.add_argument("--encoding", type=_encoding, help="such as utf-8 or cp1252")
    group.add_argument("--decimal", choices=["point", "comma"])
    group.add_argument(
        "--date-format", metavar="FORMAT", help="dmy, mdy, ymd, or a pattern such as %%Y%%m%%d"
    )
    group.add_argument("--header", choices=["yes", "no"])


def _add_spark(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("Spark")
    group.add_argument(
        "--master",
        metavar="URL",
        help="a cluster, or sc://... for Spark Connect (default: this machine)",
    )
    group.add_argument(
        "--conf",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a Spark setting",
    )
    group.add_argument("--verbose", action="store_true", help="show Spark's log, and stack traces")


def _path(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError("write it as KEY=VALUE")
    return key, value


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, tab or space")
    return separator


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no encoding {text!r}") from None
    return codecs.lookup(text).name
