"""A sample's way through QGIS: drawn, answered in a layer, and turned into an estimate."""

import numpy as np
import pytest
from bagsight.core.command import main
from bagsight.test.scenes import write_raster
from qgis.core import QgsProcessingException, QgsVectorLayer, edit


@pytest.fixture
def classes(tmp_path):
    values = np.repeat([10, 20], [30, 10]).astype("u1")[:, None, None] * np.ones((50, 1), "u1")
    return write_raster(tmp_path / "classes.tif", values).path


def answer(path, truth):
    """Fill in every point, and return the choices that QGIS offers for that."""
    layer = QgsVectorLayer(str(path))
    with edit(layer):
        for point in layer.getFeatures():
            point["answer"] = truth(point)
            layer.updateFeature(point)
    widget = layer.editorWidgetSetup(layer.fields().lookupField("answer"))
    return sorted(word for one in widget.config().get("map", ()) for word in one)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_a_class_map_gets_its_areas(run, classes, tmp_path, suffix):
    sample, table = tmp_path / f"sample.{suffix}", tmp_path / "areas.csv"
    for size in (30, 40):
        run("drawsample", INPUT=classes, SIZE=size, OUTPUT=sample)
    with pytest.raises(QgsProcessingException, match="No point has an answer"):
        run("estimate", INPUT=classes, SAMPLE=sample)
    offered = answer(sample, lambda point: "10")
    with pytest.raises(QgsProcessingException, match=r"answers \(40\), which would be lost"):
        run("drawsample", INPUT=classes, SIZE=40, OUTPUT=sample)
    results = run("estimate", INPUT=classes, SAMPLE=sample, CLASS="10", OUTPUT=table)
    assert results["HECTARES_LOW"] < results["HECTARES"] == pytest.approx(0.8)
    assert results["ACCURACY"] == pytest.approx(0.75)
    assert QgsVectorLayer(str(table)).featureCount() == 3
    if suffix == "gpkg":
        assert offered == ["10", "20", "no class", "unsure"]


def test_a_map_of_scores_gets_its_count(run, tmp_path):
    scores = np.random.default_rng(0).normal(size=(40, 40, 1))
    scores[5::10, 5::15] = 20
    path, sample = write_raster(tmp_path / "map.tif", scores).path, tmp_path / "sample.gpkg"
    run("drawsample", INPUT=path, SIZE=30, OUTPUT=sample, OUTPUT_CELLS=tmp_path / "cells.gpkg")
    answer(sample, lambda point: "yes" if point["score"] > 10 else "no")
    results = run("estimate", INPUT=path, SAMPLE=sample, OUTPUT=tmp_path / "count.gpkg")
    assert results["COUNT_LOW"] == results["COUNT"] == 12 <= results["COUNT_HIGH"]
    assert QgsVectorLayer(str(tmp_path / "cells.gpkg")).featureCount() == 30
    with pytest.raises(QgsProcessingException, match="cells of a sample"):
        run("estimate", INPUT=path, SAMPLE=tmp_path / "cells.gpkg")


def test_the_command_draws_and_estimates(classes, tmp_path, capsys):
    sample, table = tmp_path / "sample.csv", tmp_path / "areas.csv"
    assert main(["sample", classes, "-o", str(sample), "--size", "40"]) == 0
    sample.write_text(sample.read_text().replace(",,", ",20,"))
    assert main(["sample", classes, "-o", str(sample), "--size", "40"]) != 0
    assert main(["estimate", classes, str(sample), "-o", str(table)]) == 0
    assert "true_ha" in capsys.readouterr().out
    assert "\n20,20,0.2,25,0.8," in table.read_text()
