"""Text files as people, Windows and spreadsheets save them."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from slabscan.sklearn import DBSCAN

CLUSTER = "cluster --output out.csv --columns x,y --eps 1 --min-pts 2"
CLEAN = "name,x,y\n007,0.5,1.25\nZürich,0.75,1.5\nSão Paulo,9,9\n"
RIGHT = [["007", "0"], ["Zürich", "0"], ["São Paulo", "-1"]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": EUROPEAN.replace(";", '","').replace("\n", '"\n"').join('"\n')[:-2],
    "separator line": "sep=;\n" + EUROPEAN,
    "bom": "\ufeff" + CLEAN,
    "bom and quotes": "\ufeff" + CLEAN.replace("name", '"name"'),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "title": "Stations, all of them\n\n" + CLEAN,
    "padded title": "Stations,,\n,,\n" + CLEAN,
    "comments": "# made by hand\n# x,y in km\n" + CLEAN + "# the end\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "letter case and spaces": CLEAN.replace("x,y", " X , Y").replace(",0.", ", 0."),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("São", "name,x,y\nSão"),
    "aligned": 'name  x  y\n  007     0.5  1.25\nZürich 0.75 1.5\n"São Paulo"  9  9\n',
    "widely aligned": CLEAN.replace(",", "   "),
    "minus signs": CLEAN.replace(",0.", ",\u22120."),
    "numpy header": "# " + CLEAN,
    "thousands": 'name,x,y\n007,"1,000.5",1\nZürich,"1,001",1\nSão Paulo,9,1\n',
}


def written():
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def save(content, name="in.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return f"{CLUSTER} --input {name}"


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_gives_the_clean_files_result(command, content):
    command(save(content))
    header, *rows = written()
    assert [name.lower() for name in header] == ["name", "x", "y", "cluster", "is_core"]
    assert [[row[0], row[3]] for row in rows] == RIGHT


@pytest.mark.parametrize(("encoding", "rows"), [("cp1252", 30_000), ("utf-8", 0), ("utf-8", 1)])
def test_a_late_accent_and_a_head_that_ends_inside_a_letter(command, encoding, rows):
    long = "" if encoding == "cp1252" else f"{'é' * 500},5,5\n" * 1100
    command(
        save(
            (
                "name,x,y\n" + "ordinary,10,1\n" * rows + " " * (rows == 1) + long + "café,1,1\n"
            ).encode(encoding)
        )
    )
    assert written()[-1][0].strip() == "café"


def test_gzip(command):
    command(save(gzip.compress(EUROPEAN.encode()), "in.csv.gz"))
    assert [[row[0], row[3]] for row in written()[1:]] == RIGHT


@pytest.mark.parametrize("header", ["", "a,b,c\n", "A title\n"])
def test_columns_by_position(command, header):
    command(save(header + "\n".join(CLEAN.splitlines()[1:])), "--columns", "2,3")
    assert [[row[0], row[3]] for row in written()[1:]] == RIGHT


def test_other_columns_keep_their_text(command):
    texts = [
        "007",
        " padded ",
        'say "hi"',
        "two\nlines",
        "back\\slash\\",
        "NA",
        "",
        "1,5",
        "=1+1",
        "#1",
        "1e5",
    ]
    content = io.StringIO()
    csv.writer(content).writerows(
        [
            ["note", "x", "y", "note"],
            *([text, "1.50", "NA", text] for text in texts),
            ["", 1, 1, ""],
        ]
    )
    command(save(content.getvalue()))
    assert written()[0] == ["note", "x", "y", "note_2", "cluster", "is_core"]
    assert written()[1:-1] == [[text, "1.50", "NA", text, "", ""] for text in texts]


def test_coordinates_are_numbers_in_parquet(command):
    command(save(EUROPEAN), "--output", "out")
    assert pd.read_parquet("out")[["name", "x"]].to_numpy().tolist()[0] == ["007", 0.5]


def test_files_of_one_directory_with_other_orders_and_dialects(command):
    Path("in").mkdir()
    save("name,x,y\n007,0.5,1.25\n", "in/a.csv")
    save("Y;more;X;Name\n1.5;!;0.75;Zürich\n9;!;9;São Paulo\n", "in/b.csv")
    command(f"{CLUSTER} --input in")
    assert written()[0] == ["name", "x", "y", "more", "cluster", "is_core"]
    assert sorted([row[0], row[4]] for row in written()[1:]) == sorted(RIGHT)


def test_partition_directories_become_columns(command):
    for van in ("007", "a b+c%3A"):
        Path(f"in/van={van}").mkdir(parents=True)
        save("x,y\n1,1\n", f"in/van={van}/a.csv")
    command(f"{CLUSTER} --input in --group-by van")
    assert sorted(row[2:4] for row in written()[1:]) == [["007", "-1"], ["a b+c:", "-1"]]


def test_a_hidden_directory_is_not_read(command):
    for directory in ("day=1", ".day=1.tmp"):
        Path("in", directory).mkdir(parents=True)
        save(CLEAN, f"in/{directory}/a.csv")
    command(f"{CLUSTER} --input in")
    assert len(written()) == 4


def test_skipped_lines_are_counted_and_the_first_is_shown(command):
    printed = command(save(SAVED["comments"] + "\n"))
    assert "4 line(s) besides the header, such as '# made by hand'" in printed
    skipped = command.summary("out.csv")["skipped"]
    assert skipped == {"lines": 4, "headers": 1, "first": "# made by hand"}


def test_colour_codes_in_another_column(command):
    command(save(CLEAN.replace("007", "\x1b[31m007\x1b[0m")))
    assert [row[3] for row in written()[1:]] == ["0", "0", "-1"]


@pytest.mark.parametrize(
    ("dates", "flags"),
    [
        ("10 Mar 2026;11 Mar 2026;13 Mar 2026", ""),
        ("01.03.2026;02.03.2026;25.03.2026", ""),
        ("3/1/2026 1:05 PM;3/2/2026 1:05 PM;3/25/2026 1:05 PM", ""),
        ("01/03/2026;02/03/2026;01/04/2026", "--date-format dmy"),
        ("20260228;20260301;20260303", "--date-format %Y%m%d"),
    ],
)
def test_dates_as_a_coordinate(command, dates, flags):
    line = save("name,day\n" + "".join(f"a,{date}\n" for date in dates.split(";")))
    command(f"{line} --columns day --eps 86400 {flags}")
    assert [row[1:3] for row in written()[1:]] == [
        list(pair) for pair in zip(dates.split(";"), ["0", "0", "-1"], strict=True)
    ]


@pytest.mark.parametrize("columns", [",".join(f"e{n}" for n in range(300)), "e0..e299", "e*"])
def test_hundreds_of_coordinate_columns(command, columns):
    names = ",".join(f"e{axis}" for axis in range(300))
    rows = "".join(",".join([value] * 300) + "\n" for value in ("0", "0.01", "5"))
    command(save(f"{names}\n{rows}"), "--columns", columns, "--output", "out")
    assert pd.read_parquet("out")["cluster"].tolist() == [0, 0, -1]


def test_eps_with_a_scale_is_explained_for_each_column(command):
    line = save("lat,lon,t\n1,1,0\n1,1,500000\n2,2,900000\n")
    printed = command(f"{line} --columns lat,lon,t --metric haversine --scale 100,100,600")
    assert "1, which is 100 m on lat,lon, 600 on t" in printed
    assert "--scale" not in printed
    assert command.summary("out.csv")["given"]["scale"] == [100, 100, 600]


@pytest.mark.parametrize(("last", "name"), [("end", "end"), ('"two\n1,1,lines"', "two\n1,1,lines")])
@pytest.mark.slow
def test_a_big_file_keeps_its_order_and_a_late_quoted_newline(command, last, name):
    count = 700_000
    command(
        save(
            "name,x,y\n" + "".join(f"{n},{n // 2 * 5},0\n" for n in range(count)) + f"{last},-9,0\n"
        )
    )
    rows = pd.read_csv("out.csv", dtype={"name": str})
    assert rows["name"].tolist() == [*map(str, range(count)), name]
    assert_array_equal(rows["cluster"], [*(np.arange(count) // 2), -1])


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ('x,y\n"1,234",1\n', "", "--decimal comma"),
        ("x;y\n1,5;2.5\n", "", "mixes decimal marks"),
        ("x,y\n1,2\n1,5,2,5\n", "", "more cells"),
        ("x y z\n1 2 3\n1 3\n", "", "fewer cells"),
        ('x,y,a,b\n1,2,"oops,1\n3,4,fine,1\n', "", "never closes"),
        ("x,y\n1,2\nkm,km\n", "", "'x' holds 'km'"),
        ("x,y\n1,inf\n", "", "'y' holds 'inf'"),
        ("x,y\n1,2\n1,2\n2026-03-10,2\n", "", "leave it empty"),
        ("x,y\n1,2\n\x1b[31m1\x1b[0m,2\n", "", "colour codes"),
        ("x,y\n01/02/2026,1\n03/04/2026,1\n", "", "--date-format dmy"),
        ("a,b\n1,2\n", "", "Its columns are: a, b"),
        ("5,6\n7,8\n", "", "by position"),
        ("0,1\n7,8\n", "--columns 1,2", "--header yes"),
        ("lat,lon\n7,8\n", "--columns 1,2", "--metric haversine"),
        ("x,y,x\n1,2,3\n", "", "2 columns called 'x'"),
        (b"x,y,n\n" + b"1,2,plain\n" * 120_000 + b"1,2,caf\xe9\n", "", "--encoding"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_or_broken_is_named(command, content, flags, message):
    assert message in command(f"{save(content)} {flags}", status=2)
    assert message in command(f"{save(content)} {flags} --output out", status=2)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize(("mark", "label"), [("comma", "0"), ("point", "-1")])
def test_flags_overrule(command, mark, label):
    command(
        save("1,234:0\n2:0\n"),
        "--decimal",
        mark,
        "--separator",
        ":",
        "--header",
        "no",
        "--columns",
        "1,2",
    )
    assert [row[2] for row in written()[1:]] == [label] * 2


WILD = {
    "db_stations_semicolon_decimal_comma.csv": (
        ["BREITE", "LAENGE"],
        0.1,
        {"sep": ";", "decimal": ",", "encoding": "latin1"},
    ),
    "gvp_volcanoes_bom_title_row.csv": (["Latitude", "Longitude"], 2, {"skiprows": 1}),
    "air_quality_dotted_headers.csv": (
        ["PT08.S1(CO)", "C6H6(GT)"],
        4,
        {"sep": ";", "decimal": ","},
    ),
    "chicago_police_stations_quoted_newline.csv": (["X COORDINATE", "Y COORDINATE"], 16_000, {}),
    "penguins_raw_na.csv": (["Culmen Length (mm)", "Delta 15 N (o/oo)"], 0.4, {}),
    "seeds_tabs.txt": (["Area", "Length_of_kernel"], 0.15, {"sep": "\t"}),
    "a2_matlab_aligned_no_header.txt": (["1", "2"], 600, {"sep": r"\s+", "names": ["1", "2", "3"]}),
}


@pytest.mark.parametrize("name", WILD)
def test_wild_file_clusters_as_its_cleaned_copy(command, data, name):
    columns, eps, how = WILD[name]
    points = pd.read_csv(data / "wild" / name, **how)[columns].to_numpy(float)
    usable = ~np.isnan(points).any(axis=1)
    command(
        f"{CLUSTER} --metric euclidean --eps {eps} --min-pts 3 --columns",
        ",".join(columns),
        "--input",
        data / "wild" / name,
    )
    found = pd.read_csv("out.csv")["cluster"].to_numpy()
    assert_array_equal(found[usable], DBSCAN(eps, min_samples=3).fit_predict(points[usable]))
    assert np.isnan(found[~usable]).all()
    assert np.nanmax(found) > 0
