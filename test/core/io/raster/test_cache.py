"""The block cache gives what the file holds, within one cap for all rasters."""

import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bagsight import MaskedCube
from bagsight.core.io.raster.cache import BlockCache, CachedCube
from bagsight.core.io.raster.scene import Scene
from bagsight.test.core.io.raster.watched import WatchedFile
from bagsight.test.scenes import write_raster
from rasterio.windows import Window

VALUES = np.random.default_rng(0).integers(1, 999, (60, 64, 4), np.int16)
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 32, "compress": "packbits"}
TILE_BYTES = 32 * 32 * 4 * 2
MIDDLE = Window(20, 20, 24, 24)  # which has a part of each tile


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def file(tmp_path):
    with WatchedFile(write_raster(tmp_path / "a.tif", VALUES, **TILES)) as cube:
        yield cube


def test_threads_that_want_the_same_blocks_unpack_each_once(file):
    with CachedCube(file) as cube, ThreadPoolExecutor(4) as pool:
        for values, _ in pool.map(cube.read, [MIDDLE] * 8):
            np.testing.assert_array_equal(values, VALUES[MIDDLE.toslices()])
    assert list(Counter(file.windows).values()) == [1, 1, 1, 1]


def test_the_cap_holds_for_all_rasters_together_and_is_given_back(file, temporary):
    cache = BlockCache(6 * TILE_BYTES)
    for _ in range(2):
        cubes = [CachedCube(file, cache=cache) for _ in range(3)]
        for cube in cubes:
            np.testing.assert_array_equal(cube.read(MIDDLE)[0], VALUES[MIDDLE.toslices()])
        kept = sum(path.stat().st_size for path in temporary.rglob("*.block"))
        assert 5 * TILE_BYTES < kept <= 6 * TILE_BYTES
        for cube in cubes:
            cube.close()
        assert not [*temporary.iterdir()]


def test_the_block_that_was_used_longest_ago_makes_room(file):
    with CachedCube(file, cache=BlockCache(2 * TILE_BYTES)) as cube:
        for left, top in [(0, 0), (32, 0), (0, 0), (0, 32), (0, 0), (32, 0)]:
            cube.read(Window(left, top, 1, 1))
    corners = [(window.col_off, window.row_off) for window in file.windows]
    assert corners == [(0, 0), (32, 0), (0, 32), (32, 0)]


def test_with_nowhere_to_write_the_file_is_read_again(file, temporary):
    temporary.rmdir()
    with CachedCube(file) as cube:
        np.testing.assert_array_equal(cube.read(MIDDLE)[0], VALUES[MIDDLE.toslices()])


def test_scale_and_nodata_hold_beside_a_block_that_is_all_excluded(tmp_path):
    source = write_raster(tmp_path / "a.tif", VALUES, nodata=VALUES[40, 40, 2], **TILES)
    excluded = np.zeros((60, 64))
    excluded[:32, :32] = excluded[35, 35] = 1
    with MaskedCube(source, mask=excluded) as masked:
        plain, cached = (Scene(cube, cube.bands) for cube in (masked, CachedCube(masked)))
        bands = np.array([2, 0])
        right = plain.select(bands).read_image(MIDDLE)
        assert np.isnan(right[20, 20]).tolist() == [True, False]
        np.testing.assert_array_equal(cached.select(bands).read_image(MIDDLE), right)
