"""Layers count as QGIS shows them, not as their files are."""

import numpy as np
import pytest
import rasterio
from bagsight.core.io.model_file import read_model
from bagsight.test.scenes import CRS, read_map
from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate

# Round the pixels of rows 0-3 and columns 0-3.
X0, X1, Y0, Y1 = 500_000, 500_008, 4_999_992, 5_000_000
RING = [(X0, Y0), (X1, Y0), (X1, Y1), (X0, Y1), (X0, Y0)]
SQUARE = f"POLYGON(({', '.join(f'{x} {y}' for x, y in RING)}))"
ELSEWHERE = "POLYGON((500050 4999930, 500090 4999930, 500090 4999970, 500050 4999930))"


@pytest.fixture
def layer(project):
    def layer(rows, kind="Polygon", field="string", crs=CRS):
        layer = QgsVectorLayer(f"{kind}?field=label:{field}", "bags", "memory")
        layer.setCrs(QgsCoordinateReferenceSystem(crs))
        layer.startEditing()  # and never saved
        for wkt, label in rows:
            feature = QgsFeature(layer.fields())
            feature.setGeometry(QgsGeometry.fromWkt(wkt))
            feature.setAttributes([label])
            assert layer.addFeature(feature)
        return project.addMapLayer(layer)

    return layer


@pytest.fixture
def mean_of(run, job):
    """Learn the mean positive pixel, which tells which pixels the bags held."""

    def mean_of(bags, feedback=None, **parameters):
        results = run(
            "learnsignature", feedback, **job | {"BAGS": bags, "METHOD": "mean"} | parameters
        )
        return read_model(results["OUTPUT"]).spectrum

    return mean_of


@pytest.fixture
def corner(planted):
    return pytest.approx(planted.cube[:4, :4].mean(axis=(0, 1)))


@pytest.mark.parametrize(
    ("field", "yes", "no"),
    [("string", "Yes", "no"), ("integer", 1, -1), ("double", 1.0, 0.0), ("boolean", True, False)],
)
def test_unsaved_memory_features_with_nulls(layer, mean_of, corner, field, yes, no):
    bags = layer([(SQUARE, yes), (ELSEWHERE, no), (ELSEWHERE, NULL), ("", yes)], field=field)
    feedback = QgsProcessingFeedback()
    assert mean_of(bags, feedback, LABEL_FIELD="LABEL") == corner
    assert "no label are left out" in feedback.textLog()
    assert "no geometry" in feedback.textLog()


def test_class_names_and_a_negative_layer(layer, mean_of, corner, job, planted):
    bags = layer([(SQUARE, "Tarp"), (ELSEWHERE, "road")])
    everything = layer([("POLYGON((0 0, 9e5 0, 9e5 9e6, 0 9e6, 0 0))", NULL)])
    assert (
        mean_of(bags, LABEL_FIELD="label", POSITIVE_VALUE="tarp", NEGATIVE_BAGS=everything)
        == corner
    )
    planted.cube[:4, :4] = np.nan
    assert read_model(job["OUTPUT"]).background.mean == pytest.approx(
        np.nanmean(planted.cube, (0, 1))
    )


def test_dates_as_classes_in_a_field_called_geometry(layer, mean_of, corner):
    bags = layer([(SQUARE, QDate(2020, 5, 17)), (ELSEWHERE, QDate(2020, 5, 18))], field="date")
    assert bags.renameAttribute(0, "geometry")
    assert mean_of(bags, LABEL_FIELD="geometry", POSITIVE_VALUE="2020-05-17") == corner


def test_bags_drawn_on_a_raster_with_no_georeference(layer, mean_of, corner, planted, project):
    path = planted.variant("lab.tif", planted.cube, crs=None, transform=None).path
    raster = project.addMapLayer(QgsRasterLayer(path, "scan"))
    left, top = raster.extent().xMinimum(), raster.extent().yMaximum()
    drawn = QgsRectangle(left, top - 4, left + 4, top).asWktPolygon()
    assert mean_of(layer([(drawn, NULL)], crs=""), INPUT=raster) == corner


def test_selections_and_filters(layer, mean_of, corner):
    bags = layer([(SQUARE, "a"), (ELSEWHERE, "b")])
    bags.commitChanges()
    bags.selectByExpression("label = 'a'")
    assert (
        mean_of(QgsProcessingFeatureSourceDefinition(bags.id(), selectedFeaturesOnly=True))
        == corner
    )
    bags.setSubsetString("label = 'a'")
    assert mean_of(bags) == corner


@pytest.mark.parametrize(
    ("kind", "wkt"),
    [
        ("PolygonZM", f"POLYGON ZM(({', '.join(f'{x} {y} 5 1' for x, y in RING)}))"),
        ("CurvePolygon", f"CURVEPOLYGON(CIRCULARSTRING({X0} {Y0}, {X1} {Y1}, {X0} {Y0}))"),
        ("MultiPolygon", f"MULTIPOLYGON({SQUARE[7:]}, {SQUARE[7:].replace(str(X1), str(X1 - 4))})"),
    ],
    ids=["z and m", "curve", "overlapping parts"],
)
def test_awkward_geometry(layer, mean_of, planted, kind, wkt):
    rows, columns = np.indices((40, 50)) + 0.5
    inside = (
        np.hypot(rows - 2, columns - 2) < np.hypot(2, 2)
        if "Curve" in kind
        else (rows < 4) & (columns < 4)
    )
    assert mean_of(layer([(wkt, NULL)], kind)) == pytest.approx(planted.cube[inside].mean(axis=0))


def test_bags_without_a_crs_are_taken_to_share_the_rasters(layer, mean_of, corner):
    assert mean_of(layer([(SQUARE, NULL)], crs="")) == corner


def test_gps_points_grow_by_their_error(layer, mean_of, planted):
    point = layer([("POINT(500011 4999989)", NULL)], "Point")
    assert mean_of(point, POSITION_ERROR=0) == pytest.approx(planted.cube[5, 5])
    assert mean_of(point, POSITION_ERROR=2) == pytest.approx(
        planted.cube[4:7, 4:7].mean(axis=(0, 1))
    )


def test_the_layers_crs_and_nodata_override_the_files(run, job, planted, project, tmp_path):
    planted.cube[20, 20, 2] = 0.777
    wrong = planted.variant("wrong.tif", planted.cube.astype(np.float32), crs="EPSG:32610")
    raster = project.addMapLayer(QgsRasterLayer(wrong.path + "|option:NUM_THREADS=1", "scene"))
    raster.setCrs(QgsCoordinateReferenceSystem(CRS))
    raster.dataProvider().setUserNoDataValue(3, [QgsRasterRange(0.777, 0.777)])
    model = run("learnsignature", **job | {"INPUT": raster})["OUTPUT"]
    path = run("detectionmap", INPUT=raster, MODEL=model, OUTPUT=tmp_path / "map.tif")["OUTPUT"]
    assert planted.found_in(path)
    assert np.argwhere(np.isnan(read_map(path))).tolist() == [[20, 20]]
    with rasterio.open(path) as file:
        assert file.crs == CRS


def test_a_tile_layer_is_refused(run, job, project, tmp_path):
    tiles = QgsRasterLayer(
        f"type=xyz&url={tmp_path.as_uri()}/{{z}}/{{x}}/{{y}}.png", "tiles", "wms"
    )
    with pytest.raises(QgsProcessingException, match="Save it as a GeoTIFF"):
        run("learnsignature", **job | {"INPUT": project.addMapLayer(tiles)})
