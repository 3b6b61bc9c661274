"""What is refused before Spark starts."""

import pytest

from slabscan.cli import main
from slabscan.errors import InputError, redact
from slabscan.settings import Settings


@pytest.fixture(autouse=True)
def _without_spark(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "slabscan.commands.job.job_session", lambda *_: pytest.fail("Spark was started")
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/thesis").write_text("precious")
    (tmp_path / "link").symlink_to("in")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--eps 0", "positive number"),
        ("--eps nan", "positive number"),
        ("--eps inf", "positive number"),
        ("--eps 5furlongs", "positive number"),
        ("--eps 200m", "--metric haversine"),
        ("--min-pts 0", "whole number"),
        ("--min-pts 2.5", "invalid int"),
        ("--slabs 100000", "1 to 4,096"),
        ("--metric taxi", "Choose one of"),
        ("--kernel fast", "Choose one of"),
        ("--columns x,x", "twice"),
        ("--columns lat,lon", "--metric haversine"),
        ("--columns pickupLatitude,pickup_lng", "--metric haversine"),
        ("--columns Longitude,Latitude --metric haversine", "Latitude,Longitude"),
        ("--columns t,lat,lon --metric haversine", "lat,lon"),
        ("--columns sitelat,sitelong", "--metric haversine"),
        ("--columns latdeg,londeg", "--metric haversine"),
        ("--columns st_x,st_y --metric haversine", "as st_y,st_x"),
        ("--columns POINT_X,POINT_Y,t --metric haversine", "as POINT_Y,POINT_X"),
        ("--columns sitelong,sitelat --metric haversine", "as sitelat,sitelong"),
        ("--date-format dd/MM/yyyy", "strptime pattern"),
        ("--clusters x.gpkg", "cannot be written as .gpkg"),
        ("--output x.GeoJSON", "cannot be written as .geojson"),
        ("--output x.csv.gz", "cannot be written as .gz"),
        ("--eps 1,1", "each only once"),
        ("--eps 1,auto", "Each of several Eps"),
        ("--eps 1,2 --save-model m", "need one Eps"),
        ("--eps 1,2 --previous m", "need one Eps"),
        ("--max-eps 5", "DBSCAN takes no --max-eps"),
        ("--algorithm hdbscan --min-cluster-size 5", "HDBSCAN takes no --eps"),
        ("--time t", "Give both"),
        ("--time t --within 5m", "such as 30s, 10min"),
        ("--time t --within 1h --kernel ring", "only the exact kernel"),
        ("--min-cluster-size 0", "whole number"),
        ("--where=", "a condition in SQL"),
        ("--scale 1,0", "positive number"),
        ("--scale 1,2 --columns y,x --metric haversine", "share one scale"),
        ("--scale standard --columns y,x --metric haversine", "a number per column"),
        ("--kernel gfdbscan --weight w", "gfdbscan kernel"),
        ("--eps auto --weight w", "cannot take weights"),
        ("--encoding klingon", "no encoding"),
        ("--input nowhere", "no input at"),
        ("--output theirs", "--overwrite"),
        ("--output theirs --overwrite", "not written by slabscan"),
        ("--output theirs/thesis --overwrite", "not written by slabscan"),
        ("--output in --overwrite", "inside the input"),
        ("--output in/out", "inside the input"),
        ("--output link/out", "inside the input"),
        ("--output . --overwrite", "inside the input"),
        ("--input in/a.csv --output in/../in/a.csv --overwrite", "inside the input"),
        ("--input in/*.csv --output in/b.csv", "matches --input"),
        ("--save-model in/model", "inside the input"),
        ("--clusters out/clusters", "its own path"),
        ("--report report.pdf", ".html"),
    ],
)
def test_refused(flags, message, capsys):
    assert (
        main(f"cluster --input in --output out --columns x,y --eps 1 --min-pts 2 {flags}".split())
        == 2
    )
    printed = capsys.readouterr().err
    assert message in printed
    assert printed.count("\n") == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"min_cluster_size": None}, "no default for `min_cluster_size`"),
        ({"min_cluster_size": 1}, "at least 2 rows"),
        ({"min_cluster_size": 5000}, "Set `min_pts` apart"),
        ({"weight": "w"}, "takes no `weight`"),
        ({"time": "t", "within": 1}, "takes no `time`"),
        ({"kernel": "ring"}, "takes no `kernel`"),
        ({"slabs": 2}, "only with a `max_eps`"),
        ({"min_eps": 3, "max_eps": 2}, "`min_eps` is above"),
    ],
)
def test_refused_with_hdbscan(keywords, message):
    with pytest.raises(InputError, match=message):
        Settings.checked("x", algorithm="hdbscan", **{"min_cluster_size": 5} | keywords)


@pytest.mark.parametrize(("eps", "metres"), [("500m", 500), ("2 KM", 2000), ("1e3", 1000), (7, 7)])
def test_eps_in_metres(eps, metres):
    assert Settings.checked(["lat", "lon"], eps=eps, min_pts=2, metric="haversine").eps == metres


@pytest.mark.parametrize(
    "columns", [["plate", "along"], ["latency", "longevity"], ["lat", "x"], ["flat", "along"]]
)
def test_other_names_are_not_taken_for_degrees(columns):
    assert Settings.checked(columns, eps=1, min_pts=2).metric == "euclidean"


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("at s3a://KEY:se/cr+et@bucket/a", "at s3a://***@bucket/a"),
        ("ftp://me:p@ss@host/a", "ftp://***@host/a"),
        ("https://token@host/a", "https://***@host/a"),
        ("wasbs://box@account/a?sv=1&sig=abc&x=1", "wasbs://box@account/a?sv=1&sig=***&x=1"),
        ("jdbc:x://host;user=me;password=abc", "jdbc:x://host;user=me;password=***"),
        ("sc://host:443/;token=abc", "sc://host:443/;token=***"),
        ("file:///data/me@work/a", "file:///data/me@work/a"),
    ],
)
def test_credentials_are_masked(text, safe):
    assert redact(text) == safe
