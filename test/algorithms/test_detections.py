"""Finding, extracting and scoring, as Processing algorithms."""

import shlex
import subprocess

import pandas
import pytest
import shapely
from bagsight.core.credentials import without_secrets
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS, GRID, on_map
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsVariantUtils,
    QgsVectorLayer,
)

FIELDS = "rank confidence review lat lon score area_m2 pixels in_bag bag x y chance".split()  # noqa: SIM905


@pytest.fixture
def find(job, tmp_path):
    return job | {"OUTPUT": str(tmp_path / "found.gpkg")}


@pytest.fixture
def scores(run, find, tmp_path):
    return run("findtargets", OUTPUT_MAP=tmp_path / "map.tif", **find)["OUTPUT_MAP"]


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_detections_are_valid_features_in_the_rasters_crs(
    run, scores, job, planted, tmp_path, suffix
):
    output = tmp_path / f"list.{suffix}"
    run("extractdetections", INPUT=scores, TOP_N=8, BAGS=job["BAGS"], OUTPUT=output)
    layer = QgsVectorLayer(str(output))
    rows = list(layer.getFeatures())
    assert (layer.crs().authid(), layer.fields().names()[-len(FIELDS) :]) == (CRS, FIELDS)
    assert [row["rank"] for row in rows] == list(range(1, 9))
    assert all(row.geometry().isGeosValid() for row in rows)
    assert all(QgsVariantUtils.isNull(row["review"]) for row in rows)
    new = {(row["x"], row["y"]) for row in rows if not row["in_bag"]}
    assert new == {GRID * (c + 0.5, r + 0.5) for r, c in planted.HIDDEN}


def test_a_geopackage_keeps_the_drop_down_with_no_style(run, find):
    layer = QgsVectorLayer(run("findtargets", **find)["OUTPUT"])
    widget = layer.editorWidgetSetup(layer.fields().lookupField("review"))
    assert widget.type() == "ValueMap"
    assert {value for pair in widget.config()["map"] for value in pair} >= {"confirmed", "rejected"}


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_an_empty_list_is_still_a_layer(run, scores, tmp_path, suffix):
    output = run("extractdetections", INPUT=scores, THRESHOLD=9, OUTPUT=tmp_path / f"none.{suffix}")
    assert QgsVectorLayer(output["OUTPUT"]).featureCount() == 0


def test_a_threshold_of_zero_is_a_limit(run, scores, tmp_path):
    with pytest.raises(QgsProcessingException, match="only one limit"):
        run("extractdetections", INPUT=scores, THRESHOLD=0, TOP_N=3, OUTPUT=tmp_path / "a.gpkg")


def test_a_failed_run_keeps_every_earlier_output(run, find, tmp_path):
    outputs = {"OUTPUT_MAP": tmp_path / "map.tif", "OUTPUT_BAGS": tmp_path / "checked.gpkg"}
    run("findtargets", REPORT=tmp_path / "r.html", **find, **outputs)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(QgsProcessingException, match="Give a smaller one"):
        run("findtargets", FALSE_ALARMS_PER_HA=1e9, METHOD="mean", **find, **outputs)
    with pytest.raises(QgsProcessingException, match="overwrite an input"):
        run("findtargets", REVIEWED=find["OUTPUT"], **find)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_score_gives_plain_numbers_and_the_truth_with_its_status(
    run, scores, job, planted, tmp_path
):
    places = [planted.LABELLED[0], *planted.HIDDEN[:2], (20, 5)]
    truth = on_map([shapely.Point(c + 1.5, r + 0.5) for r, c in places])
    truth.set_crs(CRS).to_crs(4326).to_file(tmp_path / "truth.gpkg")
    given = {"INPUT": scores, "TRUTH": tmp_path / "truth.gpkg", "BAGS": job["BAGS"]}
    results = run("score", POSITION_ERROR=2, OUTPUT_TRUTH=tmp_path / "t.csv", **given)
    assert (results["FOUND"], results["MISSED"]) == (2, 1)
    assert (type(results["NAUC"]), type(results["AUC"])) == (float, float)
    statuses = pandas.read_csv(results["OUTPUT_TRUTH"])["status"]
    assert statuses.tolist() == ["training", "found", "found", "missed"]


def test_the_reports_command_repeats_the_run(run, find, planted, tmp_path):
    odd = 'it\'s "here" $HOME; é'
    on_map(planted.boxes, **{"my class": [odd] * 3 + ["no"]}).set_crs(CRS).to_file(
        tmp_path / "a b.gpkg"
    )
    given = {"BAGS": tmp_path / "a b.gpkg", "LABEL_FIELD": "my class", "POSITIVE_VALUE": odd}
    given |= {
        "METHOD": "mi-smf",
        "TOP_N": 6,
        "POSITION_ERROR": 0.5,
        "OUTPUT": tmp_path / "list.csv",
    }
    run("findtargets", REPORT=tmp_path / "r.html", **find | given)
    first, command = given["OUTPUT"].read_text(), Parsed(tmp_path / "r.html").command
    given["OUTPUT"].unlink()
    subprocess.run(shlex.split(command), check=True, capture_output=True, timeout=120)
    assert given["OUTPUT"].read_text() == first


def test_the_report_says_if_only_a_selection_was_used(run, job, project, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer(job["BAGS"]))
    layer.selectByIds([1, 2, 3])
    selected = QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
    run("trainemil", REPORT=tmp_path / "r.html", **job | {"BAGS": selected, "LAMBDA": 2})
    page = Parsed(tmp_path / "r.html")
    assert f"BAGS={job['BAGS']} LAMBDA=2 " in page.command
    assert any("only some of the layer's features" in line for line in page.within("p"))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("user='a' password='x \\' y' table=t", "user='a' password=... table=t"),
        ("ODBC:UID=a;PWD=secret;DSN=b", "ODBC:UID=a;PWD=...;DSN=b"),
        (
            "/vsicurl/https://a:b@example.org/c.tif?sig=d",
            "/vsicurl/https://...@example.org/c.tif?...",
        ),
        ("/data/why?.tif|layername=a", "/data/why?.tif|layername=a"),
    ],
)
def test_credentials_stay_out_of_the_command(source, shown):
    assert without_secrets(source) == shown


def test_a_table_in_a_geopackage(run, job, tmp_path):
    package = tmp_path / "all.gpkg"
    find = job | {"OUTPUT": f"ogr:dbname='{package}' table=\"list\" (geom)"}
    with pytest.raises(QgsProcessingException, match="overwrite another output"):
        run("findtargets", OUTPUT_BAGS=package, **find)
    bags = find["OUTPUT"].replace("list", "bags")
    run("findtargets", OUTPUT_BAGS=bags, REPORT=tmp_path / "r.html", **find)
    assert QgsVectorLayer(f"{package}|layername=list").featureCount() >= 8
    assert QgsVectorLayer(f"{package}|layername=bags").featureCount() == 4
    assert f"OUTPUT={find['OUTPUT']}" in shlex.split(Parsed(tmp_path / "r.html").command)


def test_the_command_has_the_whole_path_of_a_table(run, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "ogr:dbname='p.gpkg' table=\"list\" (geom)"
    run("findtargets", **job | {"OUTPUT": table, "REPORT": tmp_path / "r.html"})
    words = shlex.split(Parsed(tmp_path / "r.html").command)
    assert f"OUTPUT={table.replace('p.gpkg', str(tmp_path / 'p.gpkg'))}" in words


def test_gps_points_reach_as_far_in_every_step(run, tmp_path):
    names = {"OUTPUT": "scene.tif", "OUTPUT_BAGS": "gps.gpkg", "OUTPUT_TRUTH": "truth.gpkg"}
    made = run("examplescene", **{key: tmp_path / name for key, name in names.items()})
    given = {"BAGS": made["OUTPUT_BAGS"], "OUTPUT": tmp_path / "list.csv"}
    found = run("findtargets", INPUT=made["OUTPUT"], OUTPUT_MAP=tmp_path / "map.tif", **given)
    first = given["OUTPUT"].read_text()
    run("extractdetections", INPUT=found["OUTPUT_MAP"], **given)
    assert given["OUTPUT"].read_text() == first
    score = run("score", INPUT=found["OUTPUT_MAP"], TRUTH=made["OUTPUT_TRUTH"], BAGS=given["BAGS"])
    assert (score["FOUND"], score["MISSED"]) == (10, 0)
