"""What only a large raster meets: threads, single precision, and reads that suit its layout."""

import math
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import rasterio.shutil
import shapely
from bagsight import ArrayCube, Cube
from bagsight.core.data.bands import Bands
from bagsight.core.io.labels.bags import NEGATIVE_PIXELS
from bagsight.core.io.maps.precision import LARGE_VALUES
from bagsight.core.io.raster.gdal_cube import MARK
from bagsight.core.io.raster.grid import Grid
from bagsight.core.io.raster.layout import LEAST_CACHE, Layout
from bagsight.core.io.raster.regions import Region
from bagsight.core.io.raster.sampling import FEWEST_BLOCKS, Pattern, sample_pixels, shuffled
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.io.raster.threads import Blas, find_blas
from bagsight.core.workflows import (
    BagsightError,
    Cancelled,
    LearnOptions,
    Progress,
    apply_emil,
    detection_map,
    learn_signature,
    train_emil,
)
from bagsight.test.core.io.raster.watched import WatchedFile
from bagsight.test.rasters import write_envi
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, Log, on_map, read_map, write_raster
from rasterio.env import get_gdal_config
from threadpoolctl import threadpool_info, threadpool_limits

TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}
LAYOUTS = {
    "bsq": lambda path, cube: write_envi(path, cube, "bsq"),
    "bil": lambda path, cube: write_envi(path, cube, "bil", order=1),
    "bip": lambda path, cube: write_envi(path, cube, "bip", offset=7),
    "big-endian bip": lambda path, cube: write_envi(path, cube, "bip", order=1),
    "pixels": lambda path, cube: write_raster(path, cube, blockysize=3),
    "big-endian pixels": lambda path, cube: write_raster(path, cube, endianness="big"),
    "bands": lambda path, cube: write_raster(path, cube, interleave="band"),
    "sparse pixels": lambda path, cube: write_raster(path, cube, sparse_ok=True, blockysize=1),
    "sparse bands": lambda path, cube: write_raster(
        path, cube, sparse_ok=True, blockysize=1, interleave="band"
    ),
    "tiles": lambda path, cube: write_raster(path, cube, **TILES),
    "packed tiles": lambda path, cube: write_raster(path, cube, compress="deflate", **TILES),
}


@pytest.fixture(autouse=True)
def three_threads():
    with threadpool_limits(3):
        yield


def blas_threads():
    return max(one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_as_what_was_written(tmp_path, layout):
    cube = np.random.default_rng(0).integers(MARK - 1, MARK + 2, (37, 45, 9)).astype(np.int16)
    cube[5:9] = 0
    LAYOUTS[layout](tmp_path / "cube.img", cube)
    with open_scene(tmp_path / "cube.img", holds_spectra=False) as scene:
        for bands in (np.arange(9), np.array([7, 0, 1, 2, 5])):
            for window in [*scene.windows(size=20), *scene.windows(size=300), scene.grid.window]:
                expected = cube[window.toslices()][..., bands]
                np.testing.assert_array_equal(scene.select(bands).read_image(window), expected)


@pytest.mark.parametrize("layout", ["pixels", "bands", "tiles"])
def test_a_file_cut_short_in_mid_run_is_never_read_as_values(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "cube.tif", np.ones((300, 200, 4), np.int16))
    with open_scene(tmp_path / "cube.tif") as scene, open(tmp_path / "cube.tif", "r+b") as file:
        file.truncate(400_000)
        with pytest.raises(BagsightError, match="cut short"):
            scene.read_image(scene.grid.window)


class SharedFile(WatchedFile):
    """Holds the first worker until a second reads, or a quick one could take every window."""

    def __init__(self, raster):
        super().__init__(raster)
        self._first, self._has_company = {}, threading.Event()

    def read_numbers(self, window, bands):
        name = threading.current_thread().name
        if name.startswith("bagsight"):
            if self._first.setdefault("name", name) == name:
                self._has_company.wait(5)
            self._has_company.set()
        return super().read_numbers(window, bands)


@pytest.mark.parametrize("layout", ["bsq", "bip", "packed tiles"])
def test_threads_give_the_map_of_one_thread(planted, tmp_path, layout):
    raster = tmp_path / "cube.img"
    LAYOUTS[layout](raster, np.where(np.eye(40, 50)[..., None], np.nan, planted.cube))
    with threadpool_limits(1):
        model = learn_signature(raster, planted.labels)
    with SharedFile(raster) as file:
        detection_map(file, model, tmp_path / "a.tif", background="scene", block_pixels=256)
    assert sum(name.startswith("bagsight") for name in file.threads) > 1
    with threadpool_limits(1), WatchedFile(raster) as file:
        detection_map(file, model, tmp_path / "b.tif", background="scene", block_pixels=256)
    assert len(file.threads) == 1
    np.testing.assert_allclose(
        read_map(tmp_path / "a.tif"), read_map(tmp_path / "b.tif"), atol=1e-6
    )


@pytest.mark.parametrize("cancel_at", [0.3, 0.7, np.inf])
def test_a_run_gives_back_the_threads_and_the_cache(planted, model, tmp_path, cancel_at):
    usual, during, log = get_gdal_config("GDAL_CACHEMAX"), [], Log(cancel_at)

    def show(done):
        log.bar.append(done)
        during.append((blas_threads(), get_gdal_config("GDAL_CACHEMAX")))

    progress, options = Progress(show, log.progress.is_cancelled), {"background": "scene"}
    with suppress(Cancelled):
        detection_map(
            planted.raster,
            model,
            tmp_path / "a.tif",
            block_pixels=250,
            progress=progress,
            **options,
        )
    assert (tmp_path / "a.tif").exists() == (cancel_at == np.inf)
    assert (1, 3 * LEAST_CACHE) in during
    assert (blas_threads(), get_gdal_config("GDAL_CACHEMAX")) == (3, usual)
    assert not [one for one in threading.enumerate() if one.name.startswith("bagsight_")]


def test_runs_side_by_side_do_too(planted, model, tmp_path):
    usual, outputs = get_gdal_config("GDAL_CACHEMAX"), [tmp_path / f"{k}.tif" for k in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert all(
            pool.map(lambda o: detection_map(planted.raster, model, o, block_pixels=50), outputs)
        )
    assert all(map(planted.found_in, outputs))
    assert (blas_threads(), get_gdal_config("GDAL_CACHEMAX")) == (3, usual)


def test_threadpoolctl_is_not_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "threadpoolctl", None)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    blas = Blas(find_blas())
    with blas.single():
        assert blas.threads() == 2


def enlarged(cube):
    """Repeat a cube until it is large enough for single precision."""
    repeats = math.ceil(math.sqrt(LARGE_VALUES / cube.size))
    return np.tile(cube, (repeats, repeats, 1))


def corner_map(raster, model, **options):
    """Map the first copy of the planted scene, less the pixels that border on the next ones."""
    scores = detection_map(raster, model, mask=on_map([shapely.box(0, 0, 49, 39)]), **options)
    return scores[:39, :49]


@pytest.mark.parametrize("detector", ["blend", "ace", "smf", "cem", "sam", "abundance"])
def test_single_precision_agrees_with_double(planted, detector):
    cube = (planted.cube * 1e4).astype(np.int16)
    cube[3, :9], cube[20, 5, 7] = 0, -9999
    small = planted.variant("small.tif", cube, nodata=-9999)
    large = planted.variant("large.tif", enlarged(cube), nodata=-9999)
    method = "efumi" if detector == "abundance" else "auto"
    with threadpool_limits(1):
        model = learn_signature(small, planted.labels, LearnOptions(method))
    for background in ("model", "scene"):
        double = corner_map(small, model, detector=detector, background=background)
        single = corner_map(large, model, detector=detector, background=background)
        assert np.isnan(double).sum() == 10
        np.testing.assert_allclose(single, double, atol=np.nanstd(double) / 100)
        if detector not in ("sam", "abundance"):  # which return to double precision
            assert not np.array_equal(single, double, equal_nan=True)


def test_emil_is_in_single_precision_too(planted, tmp_path):
    model = train_emil(planted.raster, planted.labels).model
    large = planted.variant("large.tif", enlarged(planted.cube.astype("f4")))
    apply_emil(large, model, tmp_path / "a.tif")
    double = model.detector.score_pixels(planted.cube.astype("f4").astype(float).reshape(2000, -1))
    single = read_map(tmp_path / "a.tif")[:40, :50].ravel()
    np.testing.assert_allclose(single, double, atol=1e-4)
    assert not np.array_equal(single, double.astype("f4"))


@pytest.mark.parametrize("change", [lambda x: x + 1e5, lambda x: x * 1e-25, lambda x: x * 1e25])
def test_single_precision_spoils_no_map_of_extreme_values(planted, change):
    cube = change(planted.cube)
    small = planted.variant("odd.tif", cube)
    large = ArrayCube(np.moveaxis(enlarged(cube), -1, 0), GRID, CRS, WAVELENGTHS)
    model = learn_signature(small, planted.labels, LearnOptions("mi-ace"))
    double = corner_map(small, model, background="scene")
    single = corner_map(large, model, background="scene")
    np.testing.assert_allclose(single, double, atol=double.std() / 100)
    assert np.unravel_index(single.argmax(), single.shape) in planted.LABELLED + planted.HIDDEN


def test_a_huge_value_that_the_trial_missed_is_still_scored(planted, model):
    cube = enlarged(planted.cube.astype(np.float32))
    cube[21, 31, 4] = 1e25
    scores = corner_map(planted.variant("spike.tif", cube), model, detector="ace")
    assert 0 < abs(scores[21, 31]) < 1


def test_learning_reads_no_more_of_a_larger_raster(planted):
    for repeats in (12, 36):
        values = np.tile(planted.cube[..., :3].astype("f4"), (repeats, repeats, 1))
        with WatchedFile(planted.variant("big.tif", values, None)) as file:
            learn_signature(file, planted.labels, LearnOptions("mean"))
        assert file.pixels_read < 1.3 * NEGATIVE_PIXELS


class LargeTiles(Cube):
    """Each pixel holds its row and its column plus 1, in tiles that cost 4 MiB each to read."""

    grid, bands = Grid(2048, 2048), Bands(2, np.array([1, 2]))
    layout = Layout(256, 256, bands=32, item_bytes=2, by_pixel=True)

    def __init__(self):
        self.windows = []

    def read(self, window):
        self.windows.append(window)
        rows, columns = np.mgrid[window.toslices()]
        return np.dstack([rows, columns + 1.0]), np.ones(rows.shape, bool)


@pytest.mark.parametrize("margin", [0, 1])
def test_a_sample_reads_few_large_tiles_each_once_and_has_its_whole_rim(margin):
    with open_scene(cube := LargeTiles()) as scene:
        rng = np.random.default_rng(0)
        sample = sample_pixels(scene, 50_000, rng, margin=margin, pattern=Pattern(8, 32, 0))
    touched = [cube.layout.blocks_under(window, cube.grid.window) for window in cube.windows]
    assert len(touched) == len(set().union(*touched)) == FEWEST_BLOCKS
    np.testing.assert_array_equal(sample.pixels @ [2048, 1] - 1, sample.places)
    if margin:
        rows, columns = np.divmod(sample.places, 2048)
        is_inner = (np.minimum(rows, columns) > 0) & (np.maximum(rows, columns) < 2047)
        np.testing.assert_allclose(sample.around[is_inner], sample.pixels[is_inner])


def test_a_bag_on_several_large_tiles_is_read_whole_with_its_rim():
    with open_scene(LargeTiles()) as scene:
        bag = Region([shapely.box(128, 248, 1900, 264)])
        options = {"inside": bag, "margin": 1, "pattern": Pattern(8, 32, 0)}
        sample = sample_pixels(scene, 10**6, np.random.default_rng(0), **options)
    assert len(sample.places) == (1900 - 128) * 16
    np.testing.assert_allclose(sample.around, sample.pixels)


def test_a_cancel_is_seen_between_the_large_tiles_of_a_sample():
    cube = LargeTiles()
    progress = Progress(is_cancelled=lambda: bool(cube.windows))
    with threadpool_limits(1), open_scene(cube) as scene, progress.running():
        with pytest.raises(Cancelled):
            sample_pixels(scene, 20_000, np.random.default_rng(0))
        assert len(cube.windows) == 1


def test_a_virtual_mosaic_is_read_along_its_sources_tiles(planted, model, tmp_path):
    tiled = planted.variant("tiled.tif", planted.cube, compress="lzw", **TILES)
    rasterio.shutil.copy(tiled.path, tmp_path / "mosaic.vrt", driver="VRT")
    with open_scene(tmp_path / "mosaic.vrt") as scene:
        assert (scene.layout.rows, scene.layout.columns) == (16, 16)
    detection_map(tmp_path / "mosaic.vrt", model, tmp_path / "a.tif", block_pixels=256)
    assert planted.found_in(tmp_path / "a.tif")


def test_an_order_in_many_rounds_still_reaches_every_patch():
    rounds = list(shuffled(100, 7, np.random.default_rng(0)))
    assert max(map(len, rounds)) <= 7
    assert sorted(np.concatenate(rounds)) == list(range(100))
