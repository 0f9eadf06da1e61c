"""Bags that only QGIS can hold, such as curves; and very few or too many of them."""

import numpy as np
import pytest
from bagsight.core.data.sources import MAX_BAGS
from bagsight.core.io.model_file import read_model
from bagsight.test.scenes import CRS, GRID
from qgis.core import QgsFeature, QgsGeometry, QgsProcessingException, QgsVectorLayer, QgsWkbTypes
from qgis.PyQt.QtGui import QTransform

ROWS, COLUMNS = np.indices((40, 50))


@pytest.fixture
def drawn(project):
    """Make a layer of one shape, which is given in columns and rows."""

    def drawn(wkt, crs=CRS):
        shape, feature = QgsGeometry.fromWkt(wkt), QgsFeature()
        shape.transform(QTransform(GRID.a, 0, 0, GRID.e, GRID.c, GRID.f))
        feature.setGeometry(shape)
        kind = QgsWkbTypes.displayString(shape.wkbType())
        layer = QgsVectorLayer(f"{kind}?crs={crs}", "bags", "memory")
        assert layer.dataProvider().addFeature(feature)
        return project.addMapLayer(layer)

    return drawn


@pytest.mark.parametrize(
    ("wkt", "inside"),
    [
        ("POINT Z(3.5 2.5 99)", (ROWS == 2) & (COLUMNS == 3)),
        ("COMPOUNDCURVE Z((0.5 0.5 1, 3.5 0.5 2))", (ROWS == 0) & (COLUMNS < 4)),
        ("CIRCULARSTRING(0.5 0.5, 2.5 0.9, 4.5 0.5)", (ROWS == 0) & (COLUMNS < 5)),
        (
            "MULTISURFACE Z(CURVEPOLYGON Z(CIRCULARSTRING Z(4 9 1, 14 9 2, 4 9 1), "
            "CIRCULARSTRING Z(7 9 1, 11 9 2, 7 9 1)))",
            np.abs(np.hypot(ROWS - 8.5, COLUMNS - 8.5) - 3.5) < 1.5,
        ),
        ("TRIANGLE((0 0, 4.2 0, 0 4.2, 0 0))", ROWS + COLUMNS < 4),
    ],
    ids=lambda value: value.split("(")[0] if isinstance(value, str) else "",
)
def test_curves_surfaces_and_heights(run, job, planted, drawn, wkt, inside):
    run("learnsignature", METHOD="mean", POSITION_ERROR=0, **job | {"BAGS": drawn(wkt)})
    assert read_model(job["OUTPUT"]).spectrum == pytest.approx(planted.cube[inside].mean(axis=0))


def test_one_positive_bag_finds_every_target(run, job, planted, drawn, tmp_path):
    job |= {"BAGS": drawn(planted.boxes[3].wkt), "OUTPUT": "memory:"}
    assert planted.found_in(run("findtargets", OUTPUT_MAP=tmp_path / "m.tif", **job)["OUTPUT_MAP"])


@pytest.mark.parametrize(
    ("crs", "message"),
    [("EPSG:32634", r"they span x 97\d+"), ("EPSG:4326", "brought into the raster's CRS")],
)
def test_bags_in_a_wrong_crs_are_refused_with_the_extents(run, job, drawn, crs, message):
    with pytest.raises(QgsProcessingException, match=f"{message}.*spans x 500000 to 500100"):
        run("learnsignature", **job | {"BAGS": drawn("POINT(3 3)", crs)})


def test_too_many_bags_are_refused_before_they_are_read(run, job, drawn):
    bags = drawn("POINT(3 3)", "EPSG:32634")
    bags.dataProvider().addFeatures([QgsFeature()] * MAX_BAGS)
    with pytest.raises(QgsProcessingException, match=f"the limit is {MAX_BAGS}") as refusal:
        run("learnsignature", **job | {"BAGS": bags})
    assert "reprojected" not in str(refusal.value)
