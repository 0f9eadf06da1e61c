"""What keeps a large or remote raster cheap: a sample for statistics, and no block got twice."""

import gc
import tempfile

import numpy as np
import pytest
import rasterio
import shapely
from bagsight.core.data.background import Background
from bagsight.core.io.raster import sampling
from bagsight.core.io.raster.cache import with_cache
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.workflows import (
    Labels,
    LearnOptions,
    detection_map,
    find_targets,
    learn_signature,
    live,
)
from bagsight.test.core.io.raster.watched import WatchedFile
from bagsight.test.server import serving
from geopandas import GeoDataFrame
from rasterio.transform import Affine
from rasterio.windows import Window

SIDE, BANDS = 1024, 8
LABELS = Labels(GeoDataFrame(geometry=[shapely.box(x, 900, x + 5, 905) for x in (100, 140, 700)]))
MEAN = LearnOptions("mean")


@pytest.fixture(scope="module")
def cog(tmp_path_factory):
    """Its ground changes from corner to corner, so that a sample from one part would mislead."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("large") / "a.tif"
    slopes = np.tensordot(rng.normal(size=(BANDS, 2)), np.indices((SIDE, SIDE)), 1)
    values = (5000 + slopes + 100 * rng.standard_normal(slopes.shape, np.float32)).astype("f4")
    values[0, 119:124, 100:145] += 900
    place = {"crs": 32633, "transform": Affine(1, 0, 0, 0, -1, SIDE), "dtype": "float32"}
    options = {"blocksize": 128, "compress": "deflate", "level": 1, "overviews": "none"}
    with rasterio.open(path, "w", "COG", SIDE, SIDE, BANDS, **place, **options) as file:
        file.write(values)
    return path


@pytest.fixture(scope="module")
def model(cog):
    return learn_signature(cog, LABELS, MEAN)


@pytest.fixture
def served(cog):
    """Yield the file's address, and what says how many times its size has been sent."""
    (sent := cog.with_name("sent")).write_text("")
    with serving(cog.parent) as site:
        address = f"/vsicurl/{site}/a.tif"
        yield address, lambda: sum(map(int, sent.read_text().split())) / cog.stat().st_size


def test_statistics_from_a_sample_give_the_whole_scenes_map(cog, model, log):
    sampled = detection_map(cog, model, detector="ace", background="scene", progress=log.progress)
    assert log.said("statistics are from 65,536")
    with rasterio.open(cog) as file:
        pixels = file.read().reshape(BANDS, -1).T
    whole = Background.estimate(pixels.astype(float))
    exact = whole.cosines(model.spectrum[None] - whole.mean)(pixels).reshape(SIDE, SIDE)
    assert (sampled - exact).std() < 0.03 * exact.std()


def times_read(file):
    counts = np.zeros((SIDE, SIDE), int)
    for window in file.windows:
        counts[window.toslices()] += 1
    return counts


def test_no_tile_is_decoded_twice(cog, tmp_path):
    file = WatchedFile(cog)
    with with_cache(file) as cube:
        model = find_targets(cube, LABELS, MEAN, report=tmp_path / "a.html").model
        detection_map(cube, model, detector="local-ace")
    assert (times_read(file) == 1).all()


def test_a_workspace_decodes_once_and_leaves_no_file(cog, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with WatchedFile(cog) as file:
        workspace = live.Workspace(file)
        live.sketch(workspace, LABELS, False)
        moved = Labels(GeoDataFrame(geometry=LABELS.features.translate(2, 2)))
        lesson = live.sketch(workspace, moved, False)
        live.preview(workspace, lesson, np.array([[0, 0], [400, 400]]))
    assert (times_read(file).max(), len([*tmp_path.iterdir()])) == (1, 1)
    del workspace
    gc.collect()
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("seed", range(3))
def test_kept_tiles_give_what_the_file_holds(cog, seed):
    rng = np.random.default_rng(seed)
    with open_scene(cog) as scene, rasterio.open(cog) as file:
        for _ in range(8):
            window, some = Window(*rng.integers(1, 400, 4).tolist()), rng.permutation(BANDS)[:3]
            right = np.moveaxis(file.read((some + 1).tolist(), window=window), 0, -1)
            np.testing.assert_array_equal(scene.select(some).read_image(window), right)


@pytest.mark.parametrize("detector", ["ace", "local-ace"])
def test_a_map_over_http_fetches_each_byte_about_once(cog, model, served, detector):
    address, fetched = served
    scores = detection_map(address, model, detector=detector, background="scene")
    assert 0.99 < fetched() < 1.2
    right = detection_map(cog, model, detector=detector, background="scene")
    assert (scores - right).std() < 0.05 * right.std()


def test_learning_over_http_fetches_the_bags_and_some_tiles_of_background(cog, served):
    address, fetched = served
    learn_signature(address, LABELS, MEAN)
    assert fetched() < 1.2 * sampling.FETCHED / (SIDE**2 * BANDS * 4)
