"""Layers under a full disk, a cancel and a kill; and a user's text and names within them."""

import csv
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import geopandas
import pytest
import rasterio.shutil
import shapely
from bagsight.core.data.sources import RasterSource
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.scene import open_scene
from bagsight.test.faults import contents, disk_full_at
from bagsight.test.scenes import CRS, on_map
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsVectorLayer,
)

MODEL = Path(__file__).parents[1] / "samples/model-v1-emil-linear.json"
TEXTS = ["=1+1", "@home", "-5", "屋根, «Крыша»"]
# Dies when the old table is gone and the new one is in, just before the commit.
KILLED_SWAP = """
import os, signal, sys
import geopandas
from bagsight.core.io.layer_file import write_features
from bagsight.core.io.output import Outputs

os.replace = lambda *names: os.kill(os.getpid(), signal.SIGKILL)
with Outputs() as outputs:
    write_features(geopandas.read_file(sys.argv[2]), outputs.claim_layer(sys.argv[1], "Список 1"))
    outputs.claim(sys.argv[1] + ".txt").write_text("")
"""


@pytest.fixture
def out(tmp_path):
    (tmp_path / "輸出 1").mkdir()
    return tmp_path / "輸出 1"


@pytest.fixture
def parcels(planted, tmp_path):
    features = on_map(planted.boxes, **{"+note": TEXTS, "depth": -1.5})
    features.set_crs(CRS).to_file(tmp_path / "parcels.gpkg")
    return {"INPUT": planted.raster.path, "MODEL": str(MODEL), "BAGS": f"{tmp_path}/parcels.gpkg"}


@pytest.fixture
def extract(planted):
    """Any raster serves as a map. The list is long enough to outgrow an empty GeoPackage."""
    return {"INPUT": planted.variant("scores.tif", planted.cube[..., :1], None).path, "TOP_N": 130}


@pytest.fixture
def package(out):
    """A GeoPackage with the table to replace, a view of it, and another table."""
    path = out / "все данные.gpkg"
    for name in ("Список 1", "other"):
        on_map([shapely.Point(1, 1)], rank=[7]).set_crs(CRS).to_file(path, layer=name)
    with closing(sqlite3.connect(path)) as database:
        database.execute('CREATE VIEW ranks AS SELECT rank FROM "Список 1"')
    return path


def table(package, name="Список 1"):
    return f"ogr:dbname='{package}' table=\"{name}\" (geom)"


def query(package, sql):
    with closing(sqlite3.connect(package)) as database:
        return [row[0] for row in database.execute(sql)]


def state(package):
    """All that the tables, their counts, their indexes and their triggers hold."""
    names = query(package, "SELECT name FROM sqlite_master WHERE type = 'table'")
    with closing(sqlite3.connect(package)) as database:
        return {
            name: set(database.execute(f'SELECT * FROM "{name}"'))
            for name in names
            if name not in ("gpkg_spatial_ref_sys", "sqlite_sequence")
        } | {"schema": set(database.execute("SELECT name, tbl_name FROM sqlite_master"))}


def test_a_users_text_stays_text_in_csv_cells(run, parcels, out):
    run("applyemil", OUTPUT_BAGS=out / "bags.csv", **parcels)
    with (out / "bags.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'+note"] for row in rows] == ["'=1+1", "'@home", *TEXTS[2:]]
    assert {row["depth"] for row in rows} == {"-1.5"}


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_other_formats_keep_text_in_any_script_as_it_is(run, parcels, out, suffix):
    output = QgsProcessingOutputLayerDefinition(str(out / f"حقول 2.{suffix}"))
    output.createOptions = {"fileEncoding": "System"}
    layer = QgsVectorLayer(run("applyemil", OUTPUT_BAGS=output, **parcels)["OUTPUT_BAGS"])
    assert [feature["+note"] for feature in layer.getFeatures()] == TEXTS


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv", "fgb", "geojsonl", "gml", "xlsx"])
def test_a_disk_that_fills_at_any_point_keeps_the_old_layer(run, extract, out, suffix):
    run("extractdetections", OUTPUT=out / f"list.{suffix}", **extract)
    before = contents(out)
    size = max(map(len, before.values()))
    for room in (0, size // 2, size - 5):
        with pytest.raises(QgsProcessingException) as caught, disk_full_at(room):
            run("extractdetections", OUTPUT=out / f"list.{suffix}", **extract)
        assert f"Cannot write '{out}/list.{suffix}'" in str(caught.value)
        assert "Traceback" not in str(caught.value)
        assert contents(out) == before


@pytest.mark.parametrize(
    "suffix",
    ["gpkg", "shp", "csv", "fgb", "geojson", "geojsonl", "gml", "kml", "tab", "xlsx", "ods"],
)
def test_an_empty_list_is_not_taken_for_one_cut_short(run, extract, out, suffix):
    path = out / f"list.{suffix}"
    run("extractdetections", INPUT=extract["INPUT"], THRESHOLD=99, OUTPUT=path)
    assert path.exists()


def test_the_log_of_a_replaced_geopackage_goes_with_it(run, extract, package):
    log = Path(f"{package}-wal")
    with closing(sqlite3.connect(package, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; DROP TABLE other")
        left_by_a_crash = log.read_bytes()
    log.write_bytes(left_by_a_crash)
    run("extractdetections", OUTPUT=package, **extract)
    assert not log.exists()
    assert query(package, "PRAGMA integrity_check") == ["ok"]


def test_a_table_is_replaced_and_the_rest_of_its_package_kept(run, extract, package, project):
    shown = project.addMapLayer(QgsVectorLayer(f"{package}|layername=Список 1"))
    edited = project.addMapLayer(QgsVectorLayer(f"{package}|layername=other"))
    edited.startEditing()
    edited.changeAttributeValue(1, 1, 8)
    for count in (5, 3):
        results = run("extractdetections", OUTPUT=table(package), **extract | {"TOP_N": count})
    shown.reload()
    assert [feature["rank"] for feature in shown.getFeatures()] == [1, 2, 3]
    assert edited.commitChanges()
    layer = QgsVectorLayer(results["OUTPUT"])
    assert (layer.featureCount(), layer.crs().authid()) == (3, CRS)
    assert layer.editorWidgetSetup(layer.fields().lookupField("review")).type() == "ValueMap"
    del layer
    project.clear()
    assert query(package, "SELECT rank FROM other") == [8]
    assert query(package, "SELECT rank FROM ranks") == [1, 2, 3]
    assert query(package, 'SELECT count(*) FROM "rtree_Список 1_geom"') == [3]
    assert "bagsight" not in str(state(package))


def test_a_table_is_opened_in_the_project_when_asked(extract, package, project):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(
        "bagsight:extractdetections"
    )
    context, output = QgsProcessingContext(), table(package, "new")
    parameters = extract | {"OUTPUT": QgsProcessingOutputLayerDefinition(output, project)}
    results, _ = algorithm.run(parameters, context, QgsProcessingFeedback())
    assert list(context.layersToLoadOnCompletion()) == [f"{package}|layername=new"]
    assert results["OUTPUT"] == f"{package}|layername=new"


def test_a_disk_that_fills_keeps_the_old_table(run, extract, package):
    with closing(sqlite3.connect(package)) as database, database:  # larger than the draft
        database.execute("CREATE TABLE ballast AS SELECT zeroblob(200000)")
    before, size = state(package), package.stat().st_size
    for room in (size // 4, size, size + 20_000, size + 40_000):
        with pytest.raises(QgsProcessingException) as caught, disk_full_at(room):
            run("extractdetections", OUTPUT=table(package), **extract)
        assert f"Cannot write '{package}'" in str(caught.value)
        assert "Traceback" not in str(caught.value)
        assert state(package) == before
    assert list(contents(package.parent)) == [package.name]


def test_a_kill_keeps_the_old_table_and_a_rerun_clears_up(run, extract, parcels, package):
    child = subprocess.run([sys.executable, "-c", KILLED_SWAP, package, parcels["BAGS"]])
    assert child.returncode == -signal.SIGKILL
    assert query(package, 'SELECT rank FROM "Список 1"') == [7]
    run("extractdetections", OUTPUT=table(package), **extract | {"TOP_N": 2})
    assert query(package, "SELECT rank FROM ranks") == [1, 2]
    assert "bagsight" not in str(state(package))
    assert list(contents(package.parent)) == [package.name]


def test_a_cancel_after_the_features_are_written_keeps_the_old_table(run, job, package):
    before, feedback = contents(package.parent), QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent == 100 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("learnsignature", feedback, METHOD="mean", OUTPUT_BAGS=table(package), **job)
    assert contents(package.parent) == before


def test_tables_that_cannot_be_written_are_refused(run, job, package, planted):
    (text := package.with_name("notes.gpkg")).write_text("no database")
    raster = planted.variant("cube.tab", planted.cube, driver="GTiff").path
    before = contents(package.parent)
    for outputs, message in [
        ({"OUTPUT": table(text)}, "Cannot add a table to .*notes.gpkg"),
        ({"OUTPUT": table(package), "OUTPUT_BAGS": table(package)}, "overwrite another output"),
        ({"OUTPUT": table(raster), "INPUT": raster}, "overwrite an input"),
    ]:
        with pytest.raises(QgsProcessingException, match=message):
            run("findtargets", **job | outputs)
    assert contents(package.parent) == before


@pytest.mark.filterwarnings("ignore:dimension #0")
def test_a_map_is_not_checked_as_spectra(run, planted, out):
    """As spectra, bands along an axis called 'line' would be the side of a cube."""
    with rasterio.open(planted.variant("s.tif", planted.cube[..., :2], None).path, "r+") as file:
        file.update_tags(
            NETCDF_DIM_EXTRA="{line}", NETCDF_DIM_line_DEF="{2,4}", NETCDF_DIM_line_VALUES="{1,2}"
        )
        file.update_tags(1, NETCDF_VARNAME="score")
    rasterio.shutil.copy(file.name, scores := out / "scores.nc", driver="netCDF")
    with pytest.raises(BagsightError, match="wrong axis"), open_scene(RasterSource(str(scores))):
        pass
    path = run("extractdetections", INPUT=scores, TOP_N=2, OUTPUT=out / "a.gpkg")["OUTPUT"]
    assert QgsVectorLayer(path).featureCount() == 2


def test_a_layer_may_not_replace_the_file_of_wavelengths(run, job, out):
    (path := out / "bands.csv").write_text("\n".join(str(400 + 100 * k) for k in range(21)))
    with pytest.raises(QgsProcessingException, match="would overwrite an input"):
        run("learnsignature", WAVELENGTHS=path, OUTPUT_BAGS=path, **job)


def test_a_layer_that_is_cut_between_two_vertices_is_refused(run, extract, out):
    run("extractdetections", OUTPUT=out / "list.gmt", **extract)
    before = contents(out)
    room = len(b"".join(before["list.gmt"].splitlines(keepends=True)[:-1]))
    with pytest.raises(QgsProcessingException, match="Cannot write"), disk_full_at(room):
        run("extractdetections", OUTPUT=out / "list.gmt", **extract)
    assert contents(out) == before


def two_layers(path):
    for name in ("notes", "found"):
        on_map([shapely.box(1, 1, 2, 2)], rank=[7]).set_crs(CRS).to_file(
            path.with_name("source.gpkg"), layer=name
        )
    gdal.VectorTranslate(str(path), str(path.with_name("source.gpkg")))
    return path


@pytest.mark.filterwarnings("ignore:Neither gdal.UseExceptions", "ignore:Several drivers")
@pytest.mark.parametrize("suffix", ["sqlite", "xlsx", "ods", "kml", "gml"])
def test_a_file_of_other_layers_is_not_replaced(run, extract, out, suffix):
    path = two_layers(out / f"found.{suffix}")
    before = contents(out)
    for output in (path, f"ogr:dbname='{path}'", table(path, "Found")):
        with pytest.raises(QgsProcessingException, match=r"holds other|already has a table"):
            run("extractdetections", OUTPUT=output, **extract)
        assert contents(out) == before


@pytest.mark.filterwarnings("ignore:Neither gdal.UseExceptions")
def test_a_new_table_joins_a_database(run, extract, out):
    path = two_layers(out / "a.sqlite")
    run("extractdetections", OUTPUT=table(path, "new"), **extract)
    counts = [len(geopandas.read_file(path, layer=name)) for name in ("notes", "found", "new")]
    assert counts == [1, 1, extract["TOP_N"]]


@pytest.mark.parametrize("suffix", ["shp", "xlsx"])
def test_a_plain_file_that_is_named_as_a_table_has_a_draft_too(run, extract, out, suffix):
    path = out / f"list.{suffix}"
    for _ in range(2):
        assert run("extractdetections", OUTPUT=table(path), **extract)["OUTPUT"] == str(path)
    before = contents(out)
    with pytest.raises(QgsProcessingException, match="Cannot write"), disk_full_at(3000):
        run("extractdetections", OUTPUT=table(path), **extract)
    assert contents(out) == before


@pytest.mark.parametrize("suffix", ["geojson", "gml"])
def test_a_format_that_drops_the_crs_is_refused(run, planted, out, suffix):
    scores = planted.variant("own.tif", planted.cube[..., :1], None, crs="+proj=laea +lon_0=10")
    with pytest.raises(QgsProcessingException, match="their CRS"):
        run("extractdetections", INPUT=scores.path, OUTPUT=out / f"list.{suffix}")
