import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from bagsight.core.data.sources import Labels, RasterSource
from bagsight.core.errors import BagsightError, Cancelled
from bagsight.core.solvers.scoring import choices
from bagsight.core.workflows import detection_map, learn_signature
from bagsight.test.faults import disk_full_at
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, Log, on_map, read_map
from rasterio.control import GroundControlPoint
from rasterio.transform import from_gcps

EFUMI_MODEL = Path(__file__).parents[2] / "samples/model-v1-efumi.json"


@pytest.fixture
def run(planted, model, tmp_path, log):
    def run(raster=planted.raster, model=model, progress=log.progress, **options):
        if options.get("detector") == "abundance":
            model = EFUMI_MODEL
        detection_map(raster, model, tmp_path / "out/map.tif", progress=progress, **options)
        return read_map(tmp_path / "out/map.tif")

    return run


@pytest.mark.parametrize("background", ["model", "scene"])
@pytest.mark.parametrize("detector", choices())
def test_block_size_and_file_layout_change_nothing(planted, run, tmp_path, detector, background):
    planted.cube[11:14], planted.cube[20, 3, 5] = np.nan, np.nan
    strips = planted.variant("strips.tif", planted.cube)
    tiles = planted.variant("tiles.tif", planted.cube, tiled=True, blockxsize=16, blockysize=16)
    mask = on_map([shapely.Polygon([(0, 0), (50, 0), (50, 40), (5, 40), (0, 35)])])
    options = {"detector": detector, "background": background, "mask": mask}
    whole = run(strips, **options)
    assert planted.found_in(tmp_path / "out/map.tif")
    for raster, block_pixels in [(strips, 23), (strips, 170), (tiles, 100), (tiles, 600)]:
        np.testing.assert_allclose(
            run(raster, block_pixels=block_pixels, **options), whole, atol=1e-6
        )


def test_the_map_is_float32_on_the_rasters_grid(run, tmp_path, log):
    run()
    with rasterio.open(tmp_path / "out/map.tif") as file:
        assert (file.driver, file.dtypes, file.shape) == ("GTiff", ("float32",), (40, 50))
        assert (file.crs, file.transform, file.descriptions) == (CRS, GRID, ("blend",))
        assert np.isnan(file.nodata)
    assert (np.diff(log.bar) >= 0).all()
    assert log.bar[-1] == 1


def test_a_raster_with_no_georeference(planted, tmp_path):
    raster = planted.variant("lab.tif", planted.cube, crs=None, transform=None)
    model = learn_signature(raster, Labels(on_map(planted.boxes, rasterio.Affine.scale(1, -1))))
    detection_map(raster, model, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")


def test_control_points_pass_to_the_map_but_cannot_place_bags(planted, run, tmp_path):
    points = [GroundControlPoint(r, c, *GRID * (c, r)) for r, c in [(0, 0), (0, 50), (40, 0)]]
    raster = planted.variant("raw.tif", planted.cube, transform=None, gcps=points)
    run(raster)
    with rasterio.open(tmp_path / "out/map.tif") as file:
        written, crs = file.gcps
    assert (crs, from_gcps(written)) == (CRS, pytest.approx(GRID))
    with pytest.raises(BagsightError, match="Warp it first"):
        learn_signature(raster, planted.labels)


@pytest.mark.parametrize("detector", ["ace", "blend", "local-ace"])
def test_nodata_and_masked_pixels_stay_out_of_map_and_statistics(planted, run, detector):
    cropped = planted.variant("crop.tif", planted.cube[5:, :40])
    planted.cube[:, 40:], planted.cube[:5, :, 3:] = 0.9, -9999
    planted.cube[:, 40] = -9999  # or the masked pixels would still be neighbours
    raster = planted.variant("gaps.tif", planted.cube, nodata=-9999)
    mask = on_map([shapely.box(0, 0, 40, 40)])
    scores = run(raster, detector=detector, background="scene", mask=mask)
    expected = np.full((40, 50), np.nan)
    expected[5:, :40] = run(cropped, detector=detector, background="scene")
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize("detector", choices())
def test_bands_that_are_dead_only_in_this_scene(planted, run, tmp_path, detector):
    planted.cube[..., 4], planted.cube[..., 7] = np.nan, -0.01
    assert np.isfinite(run(planted.variant("dead.tif", planted.cube), detector=detector)).all()
    assert planted.found_in(tmp_path / "out/map.tif")


def test_reordered_bands_are_matched_by_wavelength(planted, run):
    reordered = planted.variant("back.tif", planted.cube[..., ::-1], WAVELENGTHS[::-1])
    np.testing.assert_allclose(run(reordered), run(), atol=1e-6)


def test_auto_keeps_the_models_background_only_on_a_like_scene(planted, run, log):
    assert np.array_equal(run(), run(background="model"))
    gains = np.random.default_rng(0).normal(1, 0.2, planted.cube.shape)
    rough = planted.variant("rough.tif", planted.cube * gains)
    run(rough)
    assert log.said("its own background is used")
    assert not np.allclose(run(rough), run(rough, background="model"))
    assert log.warned("Its own background may do better")
    run(rough, detector="abundance")
    assert log.warned("abundance cannot adapt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "rx"}, "Unknown detector 'rx'"),
        ({"background": "local"}, "Unknown background"),
        ({"mask": on_map([shapely.box(90, 0, 99, 9)])}, "miss the raster"),
        ({"mask": on_map([])}, "no geometry"),
    ],
)
def test_bad_options(run, options, message):
    with pytest.raises(BagsightError, match=message):
        run(**options)


@pytest.mark.parametrize(
    ("name", "message"), [("scene.tif", "overwrite an input"), ("a.png", "end in .tif")]
)
def test_bad_outputs(planted, model, tmp_path, name, message):
    with pytest.raises(BagsightError, match=message):
        detection_map(planted.raster, model, tmp_path / name)


def test_the_map_may_not_replace_a_file_behind_virtual_rasters(planted, model, tmp_path):
    inner, outer = tmp_path / "inner.vrt", tmp_path / "outer.vrt"
    rasterio.shutil.copy(planted.raster.path, inner, driver="VRT")
    outer.write_text(inner.read_text().replace("scene.tif", "inner.vrt"))
    with pytest.raises(BagsightError, match="overwrite an input"):
        detection_map(RasterSource(str(outer)), model, planted.raster.path)


@pytest.mark.parametrize("at", [0, 0.3, 0.7, 1])
def test_a_cancel_stops_at_once_and_keeps_the_old_map(run, tmp_path, at):
    old, log = run(detector="sam"), Log(cancel_at=at)
    with pytest.raises(Cancelled):
        run(background="scene", block_pixels=100, progress=log.progress)
    assert sum(position >= at for position in log.bar) == 1
    assert np.array_equal(*[read_map(path) for path in (tmp_path / "out").iterdir()], old)


def test_a_disk_that_fills_keeps_the_old_map(run, tmp_path):
    old = run(detector="sam")
    with disk_full_at(5000), pytest.raises(BagsightError, match="Cannot write"):
        run(block_pixels=100)
    assert np.array_equal(*[read_map(path) for path in (tmp_path / "out").iterdir()], old)


def test_statistics_of_the_replaced_map_go_with_it(run, tmp_path):
    run()
    (tmp_path / "out/map.tif.aux.xml").write_text("<PAMDataset/>")
    run(detector="smf")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["map.tif"]


def test_memory_does_not_grow_with_the_scene(planted, model, tmp_path):
    def peak(repeats):
        raster = planted.variant("large.tif", np.tile(planted.cube, (repeats, 5, 1)))
        tracemalloc.start()
        detection_map(raster, model, tmp_path / "map.tif", background="scene")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(40) < 1.2 * peak(10)
