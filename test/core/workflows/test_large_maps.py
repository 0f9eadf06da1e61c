"""What only a large raster meets: threads, single precision, and reads that suit its layout."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio.shutil
from bagsight.core.io.maps import precision
from bagsight.core.io.maps.stream import Stream
from bagsight.core.io.raster import threads as settings
from bagsight.core.io.raster.gdal_cube import MARK, GdalCube
from bagsight.core.io.raster.layout import LEAST_CACHE
from bagsight.core.io.raster.sampling import Pattern, sample_pixels
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.workflows import (
    BagsightError,
    Cancelled,
    LearnOptions,
    Progress,
    abundance_maps,
    apply_emil,
    detection_map,
    learn_signature,
    train_emil,
)
from bagsight.test.rasters import write_envi
from bagsight.test.scenes import Log, read_map, write_raster
from rasterio.env import get_gdal_config
from threadpoolctl import threadpool_limits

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


@pytest.fixture
def precisions(monkeypatch):
    """Have every raster count as large, and collect the precision of each map."""
    used, write = [], Stream.write_map

    def write_map(stream, *arguments, **options):
        used.append(stream.precision)
        write(stream, *arguments, **options)

    monkeypatch.setattr(precision, "LARGE_VALUES", 0)
    monkeypatch.setattr(Stream, "write_map", write_map)
    return used


@pytest.fixture
def reads(monkeypatch):
    """Collect the thread and the window of every read."""
    found, read = [], GdalCube.read_stored

    def spy(cube, window, bands):
        found.append((threading.current_thread().name, window))
        return read(cube, window, bands)

    monkeypatch.setattr(GdalCube, "read_stored", spy)
    return found


def blas_threads():
    return max(one["num_threads"] for one in settings.LIBRARIES.info())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_as_what_was_written(tmp_path, layout):
    cube = np.random.default_rng(0).integers(MARK - 1, MARK + 2, (37, 45, 9)).astype(np.int16)
    cube[5:9] = 0
    LAYOUTS[layout](tmp_path / "cube.img", cube)
    with open_scene(tmp_path / "cube.img", holds_spectra=False) as scene:
        for bands in (np.arange(9), np.array([7, 0, 1, 2, 5])):
            for window in [*scene.windows(size=20), *scene.windows(size=300), scene.grid.window]:
                expected = cube[window.toslices()][..., bands]
                np.testing.assert_array_equal(scene.select(bands).read(window), expected)


@pytest.mark.parametrize("layout", ["pixels", "bands", "tiles"])
def test_a_file_cut_short_in_mid_run_is_never_read_as_values(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "cube.tif", np.ones((300, 200, 4), np.int16))
    with open_scene(tmp_path / "cube.tif") as scene, open(tmp_path / "cube.tif", "r+b") as file:
        file.truncate(400_000)
        with pytest.raises(BagsightError, match="cut short"):
            scene.read(scene.grid.window)


@pytest.mark.parametrize("layout", ["bsq", "bip", "packed tiles"])
def test_threads_give_the_map_of_one_thread(planted, tmp_path, reads, layout):
    raster = tmp_path / "cube.img"
    LAYOUTS[layout](raster, np.where(np.eye(40, 50)[..., None], np.nan, planted.cube))
    with threadpool_limits(1):
        model = learn_signature(raster, planted.labels)
    detection_map(raster, model, tmp_path / "a.tif", background="scene", block_pixels=256)
    assert len({thread for thread, _ in reads if thread.startswith("bagsight")}) > 1
    with threadpool_limits(1):
        reads.clear()
        detection_map(raster, model, tmp_path / "b.tif", background="scene", block_pixels=256)
    assert len({thread for thread, _ in reads}) == 1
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
    try:
        detection_map(
            planted.raster,
            model,
            tmp_path / "a.tif",
            block_pixels=250,
            progress=progress,
            **options,
        )
    except Cancelled:
        assert not (tmp_path / "a.tif").exists()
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


def test_threadpoolctl_is_not_needed(planted, model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "threadpoolctl", None)
    monkeypatch.setattr(settings, "LIBRARIES", settings._libraries())
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert (settings.LIBRARIES, settings.blas.threads()) == (None, 2)
    detection_map(planted.raster, model, tmp_path / "a.tif", block_pixels=100)
    assert planted.found_in(tmp_path / "a.tif")


@pytest.mark.parametrize("background", ["model", "scene"])
@pytest.mark.parametrize("detector", ["blend", "ace", "smf", "cem", "sam", "abundance"])
def test_single_precision_agrees_with_double(planted, tmp_path, request, detector, background):
    cube = (planted.cube * 1e4).astype(np.int16)
    cube[3, :9], cube[20, 5, 7] = 0, -9999
    raster = planted.variant("counts.tif", cube, nodata=-9999)
    method = "efumi" if detector == "abundance" else "auto"
    with threadpool_limits(1):
        model = learn_signature(raster, planted.labels, LearnOptions(method))
    options = {"detector": detector, "background": background}
    detection_map(raster, model, tmp_path / "double.tif", **options)
    used = request.getfixturevalue("precisions")
    detection_map(raster, model, tmp_path / "single.tif", **options)
    assert used == [np.float32]
    double = read_map(tmp_path / "double.tif")
    assert np.isnan(double).sum() == 10
    np.testing.assert_allclose(
        read_map(tmp_path / "single.tif"), double, atol=np.nanstd(double) / 100
    )


def test_emil_in_single_precision_and_unmixing_in_double(planted, model, tmp_path, precisions):
    trained = train_emil(planted.raster, planted.labels)
    apply_emil(planted.raster, trained.model, tmp_path / "a.tif")
    abundance_maps(planted.raster, model, tmp_path / "b.tif")
    assert precisions == [np.float32, np.float64]
    expected = trained.model.detector.score_pixels(planted.cube.reshape(2000, -1))
    np.testing.assert_allclose(read_map(tmp_path / "a.tif").ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("change", [lambda x: x + 1e5, lambda x: x * 1e-25, lambda x: x * 1e25])
def test_single_precision_spoils_no_map_of_extreme_values(planted, tmp_path, request, change):
    raster = planted.variant("odd.tif", change(planted.cube))
    model = learn_signature(raster, planted.labels, LearnOptions("mi-ace"))
    double = detection_map(raster, model, background="scene")
    request.getfixturevalue("precisions")
    detection_map(raster, model, tmp_path / "a.tif", background="scene")
    np.testing.assert_allclose(read_map(tmp_path / "a.tif"), double, atol=double.std() / 100)
    assert planted.found_in(tmp_path / "a.tif")


def test_a_huge_value_that_the_trial_missed_is_still_scored(planted, model, tmp_path, precisions):
    cube = np.tile(planted.cube, (8, 8, 1)).astype(np.float32)
    cube[201, 301, 4] = 1e25
    detection_map(planted.variant("spike.tif", cube), model, tmp_path / "a.tif", detector="ace")
    assert precisions == [np.float32]
    assert 0 < abs(read_map(tmp_path / "a.tif")[201, 301]) < 1


def test_learning_reads_no_more_of_a_larger_raster(planted, tmp_path, reads, monkeypatch):
    monkeypatch.setattr("bagsight.core.io.labels.bags.NEGATIVE_BUDGET", (10_000, 10**7))
    counts = []
    for times in (8, 24):
        raster = planted.variant("big.tif", np.tile(planted.cube.astype("f4"), (times, times, 1)))
        reads.clear()
        learn_signature(raster, planted.labels, LearnOptions("mi-ace"))
        counts.append(sum(window.width * window.height for _, window in reads))
    assert max(counts) < 30_000


def test_a_sample_decodes_few_large_tiles_and_each_once(tmp_path, reads, monkeypatch):
    monkeypatch.setattr("bagsight.core.io.raster.patches.COSTLY_BLOCK", 1)
    rows, columns = np.mgrid[:1024, :1024].astype(np.int16)
    cube = np.dstack([rows, columns + 1])
    tiles = {"tiled": True, "blockxsize": 128, "blockysize": 128, "compress": "lzw"}
    with open_scene(write_raster(tmp_path / "a.tif", cube, **tiles)) as scene:
        rng = np.random.default_rng(0)
        sample = sample_pixels(scene, 20_000, rng, pattern=Pattern(8, 32, 0))
    assert len(reads) == len({(w.row_off // 128, w.col_off // 128) for _, w in reads}) == 8
    np.testing.assert_array_equal(sample.pixels @ [1024, 1] - 1, sample.places)


def test_a_cancel_is_seen_between_the_large_tiles_of_a_sample(tmp_path, reads, monkeypatch):
    monkeypatch.setattr("bagsight.core.io.raster.patches.COSTLY_BLOCK", 1)
    raster = write_raster(tmp_path / "a.tif", np.ones((256, 256, 2)), compress="lzw", **TILES)
    progress = Progress(is_cancelled=lambda: bool(reads))
    with threadpool_limits(1), open_scene(raster) as scene, progress.running():
        with pytest.raises(Cancelled):
            sample_pixels(scene, 20_000, np.random.default_rng(0))
        assert len(reads) == 1


def test_a_virtual_mosaic_is_read_along_its_sources_tiles(planted, model, tmp_path):
    tiled = planted.variant("tiled.tif", planted.cube, compress="lzw", **TILES)
    rasterio.shutil.copy(tiled.path, tmp_path / "mosaic.vrt", driver="VRT")
    with open_scene(tmp_path / "mosaic.vrt") as scene:
        assert (scene.cube.layout.rows, scene.cube.layout.columns) == (16, 16)
    detection_map(tmp_path / "mosaic.vrt", model, tmp_path / "a.tif", block_pixels=256)
    assert planted.found_in(tmp_path / "a.tif")


def test_a_sample_in_many_rounds_can_still_reach_every_pixel(tmp_path, monkeypatch):
    monkeypatch.setattr("bagsight.core.io.raster.sampling.PATCHES_IN_MEMORY", 7)
    with open_scene(write_raster(tmp_path / "a.tif", np.ones((150, 170, 2)))) as scene:
        sample = sample_pixels(scene, 10**6, np.random.default_rng(0))
    np.testing.assert_array_equal(sample.places, np.arange(150 * 170))
