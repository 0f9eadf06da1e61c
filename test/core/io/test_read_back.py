"""However little room a disk has, a good file is never replaced by a broken one."""

import numpy as np
import pytest
import rasterio
import shapely
from bagsight import (
    BagsightError,
    LearnOptions,
    Limit,
    detection_map,
    extract_detections,
    import_product,
    learn_signature,
)
from bagsight.core.io.layer_file import write_features
from bagsight.core.io.maps.geotiff import Checksum, read_checksum
from bagsight.core.io.output import Outputs
from bagsight.test.faults import contents, disk_full_at
from bagsight.test.scenes import CRS, GRID, on_map

MEAN = LearnOptions("mean")


def assert_kept_on_a_full_disk(write, path):
    write(path)
    before = contents(path.parent)
    size = max(map(len, before.values()))
    for room in (100, size // 2, size - 500, size - 3):
        with pytest.raises(BagsightError, match="Cannot write"), disk_full_at(max(room, 1)):
            write(path)
        assert contents(path.parent) == before


@pytest.mark.parametrize("name", ["a.tif", "a.cog.tif"])
def test_a_map(planted, tmp_path, name):
    model = learn_signature(planted.raster, planted.labels, MEAN)
    assert_kept_on_a_full_disk(
        lambda path: detection_map(planted.raster, model, path), tmp_path / "out" / name
    )


@pytest.mark.parametrize("name", ["a.tif", "a.vrt"])
def test_an_imported_product(planted, tmp_path, name):
    for band, colour in enumerate(["blue", "green", "red"]):
        last = planted.variant(f"site_{colour}.tif", planted.cube[..., band : band + 1], None)
    assert_kept_on_a_full_disk(
        lambda path: import_product(last.path, path), tmp_path / "out" / name
    )


@pytest.mark.parametrize("suffix", ["geojson", "shp", "fgb", "gpkg"])
def test_the_commands_list(planted, tmp_path, suffix):
    scores = planted.variant("scores.tif", planted.cube[..., :1], None)
    detections = extract_detections(scores, Limit(top_n=30))

    def write(path):
        with Outputs() as outputs:
            write_features(detections, outputs.claim_layer(path))

    assert_kept_on_a_full_disk(write, tmp_path / f"out/a.{suffix}")


@pytest.mark.parametrize("seed", range(6))
def test_a_checksum_is_the_same_in_any_layout_and_sees_a_block_that_is_lost(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "a.tif"
    values = rng.normal(size=rng.integers([1, 20, 20], [4, 70, 70])).astype("f4")
    values[rng.random(values.shape) < 0.2] = np.nan
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 32} if seed % 2 else {}
    (whole := Checksum()).add(values)
    for is_intact in (True, False):
        with rasterio.open(
            path, "w", "GTiff", *values.shape[::-1], CRS, GRID, "float32", **tiles
        ) as to:
            to.write(values)
        assert (read_checksum(path) == whole) == is_intact
        values[-1, -2:] = 0


def test_a_list_whose_metres_would_pass_for_degrees_is_refused(tmp_path):
    features = on_map([shapely.box(1, 1, 2, 2)], rank=[1]).set_crs("+proj=laea +lon_0=10")
    with pytest.raises(BagsightError, match="CRS"), Outputs() as outputs:
        write_features(features, outputs.claim_layer(tmp_path / "a.geojson"))
