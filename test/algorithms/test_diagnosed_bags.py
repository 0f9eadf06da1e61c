"""OUTPUT_BAGS of the learners, as a layer."""

import pytest
import shapely
from bagsight.test.scenes import CRS, GRID, on_map
from qgis.core import QgsGeometry, QgsPointXY, QgsVariantUtils, QgsVectorLayer

ADDED = ["role", "score", "held_out", "chance", "peak_x", "peak_y", "flag"]
HIDDEN = shapely.Point(45.5, 19.5)
SHAPES = {
    "points": lambda point: point,
    "lines": lambda point: shapely.LineString([(point.x - 2, point.y), (point.x + 2, point.y)]),
    "polygons": lambda point: point.buffer(2.5),
}


def rows_of(path):
    layer = QgsVectorLayer(str(path))
    return layer, list(layer.getFeatures())


@pytest.mark.parametrize("name", ["out.gpkg", "out.shp"])
def test_features_come_back_with_their_diagnosis(run, job, planted, tmp_path, name):
    shapes = [*planted.boxes, shapely.box(12, 12, 18, 17), shapely.box(90, 0, 95, 5)]
    on_map(shapes, name=list("abcdef")).set_crs(CRS).to_crs(4326).to_file(job["BAGS"])
    layer, rows = rows_of(run("learnsignature", OUTPUT_BAGS=tmp_path / name, **job)["OUTPUT_BAGS"])
    assert layer.fields().names() == ["fid", "name", *ADDED]
    assert [row["flag"] for row in rows[:5]] == ["ok"] * 4 + ["looks empty"]
    assert all(QgsVariantUtils.isNull(rows[5][field]) for field in ADDED)
    assert (rows[0]["peak_x"], rows[0]["peak_y"]) == GRID * (7.5, 6.5)


@pytest.mark.parametrize("second", SHAPES)
@pytest.mark.parametrize("first", SHAPES)
def test_a_second_layer_of_any_type_and_crs_is_diagnosed_too(
    run, job, planted, tmp_path, first, second
):
    places = [shapely.Point(c + 0.5, r + 0.5) for r, c in planted.LABELLED]
    on_map(map(SHAPES[first], places)).set_crs(CRS).to_file(job["BAGS"])
    negatives = on_map(map(SHAPES[second], [shapely.Point(14.5, 14.5), HIDDEN]))
    negatives.set_crs(CRS).to_crs(4326).to_file(tmp_path / "negatives.gpkg")
    more = {"NEGATIVE_BAGS": tmp_path / "negatives.gpkg", "OUTPUT_BAGS": tmp_path / "out.gpkg"}
    _, rows = rows_of(run("learnsignature", POSITION_ERROR=3, **job, **more)["OUTPUT_BAGS"])
    assert [row["role"] for row in rows] == ["positive"] * 4 + ["negative"] * 2
    assert [(row["neg_id"], row["flag"]) for row in rows[4:]] == [(1, "ok"), (2, "holds target")]
    spot = QgsGeometry.fromPointXY(QgsPointXY(*GRID * (HIDDEN.x, HIDDEN.y)))
    assert rows[5].geometry().type() == rows[0].geometry().type()
    assert 0 <= rows[5].geometry().distance(spot) < 7
