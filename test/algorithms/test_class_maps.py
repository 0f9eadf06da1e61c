"""Both tools that make a class map, with all their outputs."""

import geopandas
import numpy as np
import pytest
from bagsight.core.command import main
from bagsight.test.scenes import CRS, read_map
from qgis.core import QgsProcessingException


@pytest.fixture
def classified(run, patchwork, tmp_path):
    patchwork.labels.features.set_crs(CRS).to_file(tmp_path / "bags.gpkg")
    job = {"INPUT": patchwork.raster.path, "BAGS": tmp_path / "bags.gpkg", "LABEL_FIELD": "kind"}
    outputs = {"OUTPUT": tmp_path / "own.tif", "OUTPUT_MODEL": tmp_path / "model.json"}
    return run("classify", MIN_AREA=0.01, **job, **outputs)


def test_a_model_gives_the_same_deliverable_on_a_cluster(
    run, classified, patchwork, client, tmp_path
):
    job = {"INPUT": patchwork.raster.path, "MODEL": classified["OUTPUT_MODEL"], "MIN_AREA": 0.01}
    outputs = {
        "OUTPUT": tmp_path / "applied.tif",
        "OUTPUT_AREAS": tmp_path / "areas.csv",
        "OUTPUT_POLYGONS": tmp_path / "patches.shp",
        "OUTPUT_CERTAINTY": tmp_path / "certainty.tif",
    }
    done = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    applied = run("classmap", SCHEDULER=client.scheduler.address, **job, **outputs)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > done
    np.testing.assert_array_equal(read_map(applied["OUTPUT"]), read_map(classified["OUTPUT"]))
    assert 0.8 < classified["EXPECTED_ACCURACY"] <= 1
    assert applied["EXPECTED_ACCURACY"] == pytest.approx(classified["EXPECTED_ACCURACY"], abs=0.04)
    assert np.median(read_map(applied["OUTPUT_CERTAINTY"])) > 0.8

    areas = geopandas.read_file(tmp_path / "areas.csv").set_index("class")[:3].astype(float)
    polygons = geopandas.read_file(tmp_path / "patches.shp")
    assert (polygons.crs, areas["fields"].tolist()) == (CRS, [3, 3, 3])
    totals = polygons.groupby("class")["hectares"].sum()
    assert totals.to_dict() == pytest.approx(areas["hectares"].to_dict())
    assert not list(tmp_path.glob(".*.parts"))


def test_the_certainty_may_not_replace_the_map(run, classified, patchwork):
    job = {"INPUT": patchwork.raster.path, "MODEL": classified["OUTPUT_MODEL"]}
    with pytest.raises(QgsProcessingException, match="would overwrite"):
        run("classmap", OUTPUT=classified["OUTPUT"], OUTPUT_CERTAINTY=classified["OUTPUT"], **job)


def test_the_command_applies_a_model(classified, patchwork, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["class-map", patchwork.raster.path, "model.json", "-o", "a.tif", "--min-area", "0.01"]
    more = ["--polygons", "a.gpkg", "--areas", "a.csv", "--certainty", "c.tif"]
    assert main([*words, *more]) == 0
    np.testing.assert_array_equal(read_map("a.tif"), read_map("own.tif"))
    named = geopandas.read_file("a.csv")["hectares"][:3].astype(float).sum()
    assert geopandas.read_file("a.gpkg")["hectares"].sum() == pytest.approx(named)
    assert read_map("c.tif").max() <= 1
