"""A scorer that looks at its neighbours gives the map that the whole image at once would."""

import numpy as np
import pytest
import shapely
from bagsight import apply_emil, train_emil
from bagsight.core.data.scorer import Scorer
from bagsight.core.io.maps.cluster import on_cluster
from bagsight.core.io.maps.stream import Stream
from bagsight.core.io.output import Outputs
from bagsight.core.io.raster.regions import Region
from bagsight.core.io.raster.scene import open_scene
from bagsight.test.core.io.raster.watched import WatchedFile
from bagsight.test.scenes import read_map, write_raster
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate

TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}
CUBE = np.random.default_rng(0).integers(1, 99, (37, 45, 3)).astype(float)
CUBE[np.random.default_rng(1).random((37, 45)) < 0.1] = np.nan


def lopsided(margin):
    """Every neighbour has a weight of its own, so that none can be lost or moved unseen."""
    weights = np.arange((2 * margin + 1) ** 2).reshape(2 * margin + 1, -1) + 1.0

    def of_image(image):
        known = np.nan_to_num(image)
        return correlate(known[..., 0], weights, mode="constant") - known[..., 1]

    return Scorer(lambda pixels: pixels[:, ::2], of_image, margin)


@given(st.integers(0, 9), st.integers(20, 2000), st.booleans(), st.booleans())
def test_any_block_size_layout_and_mask(tmp_path_factory, margin, block_pixels, tiled, masked):
    folder, scorer = tmp_path_factory.mktemp("margin"), lopsided(margin)
    raster = write_raster(folder / "cube.tif", CUBE, **TILES if tiled else {})
    mask = Region([shapely.box(5, 7, 20, 30), shapely.box(40, 0, 45, 3)]) if masked else None
    with Outputs() as outputs, open_scene(raster) as scene:
        draft = outputs.claim(folder / "a.tif")
        Stream(scene, mask, block_pixels).write_map(draft, scorer, "a")
        inside = mask.covers(scene.grid.window) if mask else True
    expected = np.where(inside, scorer.of_image(CUBE[..., ::2]) + 0 * CUBE[..., 0], np.nan)
    np.testing.assert_array_equal(read_map(folder / "a.tif"), expected)


def test_a_cluster_gives_the_same_map(tmp_path, client):
    scorer, output = lopsided(2), tmp_path / "a.tif"
    with (
        Outputs() as outputs,
        open_scene(write_raster(tmp_path / "cube.tif", CUBE, **TILES)) as scene,
        on_cluster(client, output, "job") as runner,
    ):
        Stream(scene, None, 256, runner=runner).write_map(outputs.claim(output), scorer, "a")
    np.testing.assert_array_equal(
        read_map(output), scorer.of_image(CUBE[..., ::2]) + 0 * CUBE[..., 0]
    )


@pytest.mark.parametrize("window", [3, 31])
def test_a_margin_reads_no_pixel_twice(planted, tmp_path, window):
    model = train_emil(planted.raster, planted.labels).model
    with WatchedFile(planted.raster) as plain, WatchedFile(planted.raster) as with_margin:
        apply_emil(plain, model, tmp_path / "a.tif", block_pixels=200)
        apply_emil(with_margin, model, tmp_path / "a.tif", window=window, block_pixels=200)
    assert with_margin.pixels_read == plain.pixels_read > 0
