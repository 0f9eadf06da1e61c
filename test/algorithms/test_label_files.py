"""Tables and field files in QGIS, by path and as loaded layers; and values that are no numbers."""

import geopandas
import numpy as np
import pytest
import shapely
from bagsight import read_model
from bagsight.core.command import main
from bagsight.test.scenes import CRS, on_map
from osgeo import gdal
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProperty,
    QgsVectorLayer,
)

COLUMNS = [3, 9, 15, 21]
KINDS = ["bär", "bør", "bär", "bår"]
POINTS = on_map([shapely.Point(k + 0.5, 5.5) for k in COLUMNS], art=KINDS).set_crs(CRS).to_crs(4326)
EVERY_ROW = {"bär": [3, 15], "bør": [9], "bår": [21]}


def table(path, encoding="cp1252", note="wood"):
    rows = zip(["wood", note, "wood", "wood"], KINDS, POINTS.geometry)
    lines = [f"{note}\t{kind}\t{point.x}\t{point.y}\n" for note, kind, point in rows]
    path.write_text("næs\tart\tlon\tlat\n" + "".join(lines), encoding)
    return path


@pytest.fixture
def check(run, planted, tmp_path):
    """Check that each class is learned from the pixels in its columns."""

    def check(bags, columns):
        job = {"INPUT": planted.raster.path, "METHOD": "mean", "POSITION_ERROR": 0}
        job |= {"OUTPUT": tmp_path / "m.json", "LABEL_FIELD": "art" if len(columns) > 1 else None}
        run("learnsignature", BAGS=bags, **job)
        means = {name: planted.cube[5, at].mean(axis=0) for name, at in columns.items()}
        learned = read_model(tmp_path / "m.json").targets
        assert {*learned} == {*means}
        np.testing.assert_allclose([learned[name] for name in means], [*means.values()], rtol=1e-5)

    return check


@pytest.fixture(params=["ogr", "delimitedtext"])
def load(request, project):
    def load(path):
        text = f"{path.as_uri()}?type=csv&delimiter=%5Ct&xField=lon&yField=lat&crs=EPSG:4326"
        source = str(path) if request.param == "ogr" else text
        return project.addMapLayer(QgsVectorLayer(source, "points", request.param))

    return load


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.csv", "cp1252"), ("a.csv", "utf-16"), ("a b.txt", "utf-16")]
)
def test_qgis_and_the_command_read_a_table_alike(check, planted, tmp_path, name, encoding):
    path = table(tmp_path / name, encoding, '"Long Field')
    check(path, EVERY_ROW)
    words = ["--field", "ART", "--method", "mean", "--position-error", "0", "-q", "-o"]
    assert main(["learn", planted.raster.path, str(path), *words, str(tmp_path / "c.json")]) == 0
    ours, theirs = (read_model(tmp_path / one).targets for one in ("m.json", "c.json"))
    np.testing.assert_equal(ours, theirs)


def test_a_loaded_table_has_every_row_and_letter(check, load, tmp_path):
    check(load(table(tmp_path / "a.csv", note='"Long Field')), EVERY_ROW)


def test_the_selection_and_the_filter_of_a_loaded_table_count(check, load, tmp_path):
    layer = load(table(tmp_path / "a.csv"))
    layer.selectByIds([feature.id() for feature in layer.getFeatures()][1:3])
    check(QgsProcessingFeatureSourceDefinition(layer.id(), True), {"bør": [9], "bär": [15]})
    column = "CAST(lon AS float)" if layer.providerType() == "ogr" else "lon"
    assert layer.setSubsetString(f"{column} > {POINTS.geometry.x[0] + 1e-6}")
    check(layer, EVERY_ROW | {"bär": [15]})


def test_the_unsaved_edits_of_a_loaded_table_count(check, project, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer(str(table(tmp_path / "a.csv"))))
    assert layer.startEditing()
    layer.deleteFeature(1)
    layer.changeAttributeValue(4, 1, "élan")
    check(layer, {"bør": [9], "bär": [15], "élan": [21]})
    layer.rollBack()


def test_a_selection_among_rows_that_qgis_lost_is_refused(check, load, tmp_path):
    layer = load(table(tmp_path / "a.csv", note='"Long Field'))
    layer.selectAll()
    with pytest.raises(QgsProcessingException, match=r"of the 4 rows.*quotation mark"):
        check(QgsProcessingFeatureSourceDefinition(layer.id(), True), EVERY_ROW)


def test_a_shapefile_that_states_no_encoding(check, tmp_path):
    POINTS.to_file(tmp_path / "a.shp", encoding="cp1252")
    (tmp_path / "a.cpg").unlink()
    check(tmp_path / "a.shp", EVERY_ROW)


def test_a_workbook_whose_coordinates_are_text(check, tmp_path):
    with gdal.ExceptionMgr():
        gdal.VectorTranslate(str(tmp_path / "a.xlsx"), str(table(tmp_path / "a.csv", "utf-8")))
    check(tmp_path / "a.xlsx", EVERY_ROW)


def test_a_gpx_file_of_tracks(check, tmp_path):
    walk = on_map([shapely.MultiLineString([[(3.5, 5.5), (4.5, 5.5)]])]).set_crs(CRS)
    walk.to_crs(4326).to_file(tmp_path / "a.gpx", driver="GPX")
    check(tmp_path / "a.gpx", {"target": [3, 4]})


def test_any_field_that_plainly_holds_labels_is_found(run, job, tmp_path):
    bags = geopandas.read_file(job["BAGS"])[["geometry"]]
    bags.assign(occurrenceStatus=["PRESENT", "ABSENT"] * 2).to_file(job["BAGS"])
    for is_all, positives in ((False, 2), (True, 4)):
        run(
            "learnsignature",
            **job,
            METHOD="mean",
            ALL_POSITIVE=is_all,
            OUTPUT_BAGS=tmp_path / "b.gpkg",
        )
        assert (geopandas.read_file(tmp_path / "b.gpkg")["role"] == "positive").sum() == positives


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("POSITION_ERROR", "field:acc", "ERROR_FIELD"),
        ("POSITION_ERROR", QgsProperty.fromField("acc"), "ERROR_FIELD"),
        ("POSITION_ERROR", QgsProperty.fromExpression('coalesce("acc", 0)'), "ERROR_FIELD"),
        ("POSITION_ERROR", "2,5", "plain number"),
        ("SEED", 1.5, "whole number"),
        ("EFUMI_U", QgsProperty.fromExpression("1 +"), "no value"),
        ("EFUMI_UNIT_NORM", "maybe", "true or false"),
        ("LABEL_FIELD", QgsProperty.fromField("label"), "name of the field"),
        ("NEGATIVE_BAGS", QgsProperty.fromField("path"), "one plain value"),
    ],
)
def test_a_value_that_qgis_would_replace_is_refused(run, job, name, value, message):
    with pytest.raises(QgsProcessingException, match=f"{name} is.*{message}"):
        run("learnsignature", **job, METHOD="mean", **{name: value})


def test_an_expression_that_needs_no_feature_is_worked_out(run, job):
    run("learnsignature", **job, METHOD="mean", POSITION_ERROR=QgsProperty.fromExpression("1 + 2"))
    assert read_model(job["OUTPUT"]).options["position_error"] == 3
