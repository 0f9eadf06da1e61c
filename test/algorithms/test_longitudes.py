"""Layers that QGIS has reprojected land on a raster that runs past 180 degrees."""

import numpy as np
import pytest
import shapely
from bagsight.test.scenes import read_map, write_raster
from geopandas import GeoDataFrame, read_file
from rasterio.transform import from_origin


@pytest.mark.parametrize("crs", [4326, 32660])
def test_bags_and_a_mask_land_past_180(crs, run, tmp_path):
    values = np.random.default_rng(0).normal(1, 0.01, (20, 40, 3))
    values[5, [4, 30, 35], 0] += 0.5
    raster = write_raster(
        tmp_path / "a.tif", values, crs="EPSG:4326", transform=from_origin(179.8, 1, 0.01, 0.01)
    )
    bags, mask, model, scores, found = (
        tmp_path / name for name in ("bags.gpkg", "mask.gpkg", "a.json", "map.tif", "found.gpkg")
    )
    points = shapely.points([(-179.895, 0.945), (-179.845, 0.945)])
    GeoDataFrame(geometry=points, crs=4326).to_crs(crs).to_file(bags)
    across = shapely.Polygon([(179.9, 0.9), (-179.9, 0.9), (-179.9, 1), (179.9, 1)])
    GeoDataFrame(geometry=[across], crs=4326).to_crs(crs).to_file(mask)
    job = {"INPUT": raster.path, "BAGS": bags, "METHOD": "mean", "TOP_N": 3}
    run("findtargets", **job, OUTPUT=found, OUTPUT_MODEL=model)
    assert sorted(read_file(found)["lon"]) == pytest.approx([-179.895, -179.845, 179.845])
    run("detectionmap", INPUT=raster.path, MODEL=model, MASK=mask, OUTPUT=scores)
    is_scored = np.isfinite(read_map(scores))
    assert is_scored[:10, 10:30].all()
    assert is_scored.sum() == 200
