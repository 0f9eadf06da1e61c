import numpy as np
import pytest
import rasterio
import shapely
from bagsight.core.data.options import LearnOptions, Limit
from bagsight.core.data.sources import Labels
from bagsight.core.io.raster.band_choice import exclude
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.report.jobs import Report
from bagsight.core.report.maps import chip_in_colour, in_colour
from bagsight.core.report.pictures import Overview
from bagsight.core.workflows import find_targets
from bagsight.test.reports import Parsed
from bagsight.test.scenes import on_map, write_raster
from rasterio.enums import ColorInterp

STRETCH = np.array([[0.0] * 3, [255.0] * 3])


def shown(raster, excluded=""):
    """Return a pixel of the overview, of a raster whose bands hold their own numbers."""
    with open_scene(raster) as scene:
        return Overview.read(exclude(scene, excluded)).colours[0, 0].tolist()


def numbered(count):
    return np.tile(np.arange(1, count + 1, dtype=np.uint8), (4, 4, 1))


@pytest.mark.parametrize(
    ("uses", "names", "excluded", "expected"),
    [
        ("red green blue", "", "", [1, 2, 3]),
        ("red green blue alpha", "", "", [1, 2, 3]),
        ("blue green red", "", "", [3, 2, 1]),
        ("gray undefined undefined undefined", "", "4", [1, 2, 3]),
        ("gray blue green red undefined", "", "1", [4, 3, 2]),
        ("red green blue", "", "1", [2, 2, 3]),
        ("red green blue undefined", "", "1-2", [4, 3, 3]),
        ("red green blue", "Blue,green,RED", "", [3, 2, 1]),
        ("red green blue", "470 nm,550 nm,640 nm", "", [3, 2, 1]),
        ("red green blue", "B02,B03,B04", "", [3, 2, 1]),
        ("red green blue undefined", "B1,B2,B3,B4", "", [1, 2, 3]),
        ("red green blue", "Band 2,Band 3,Band 4", "", [1, 2, 3]),
        ("red green blue undefined", "Red edge,Band 2 (Blue),green_band,Red", "", [4, 3, 2]),
    ],
)
def test_a_file_is_shown_as_it_says(tmp_path, uses, names, excluded, expected):
    raster = write_raster(tmp_path / "a.tif", numbered(len(uses.split())), photometric="minisblack")
    with rasterio.open(raster.path, "r+") as file:
        file.colorinterp = [ColorInterp[use] for use in uses.split()]
        if names:
            file.descriptions = names.split(",")
    assert shown(raster, excluded) == expected


@pytest.mark.parametrize(("count", "expected"), [(3, [1, 2, 3]), (4, [1, 2, 3]), (10, [8, 5, 2])])
def test_an_array_is_shown_by_position(count, expected):
    assert shown(np.moveaxis(numbered(count), -1, 0)) == expected


def test_grey_stays_grey_in_a_green_photograph():
    photograph = np.random.default_rng(0).normal([60, 140, 40], 10, (30, 30, 3))
    photograph[0, 0] = 100, 101, 100
    with open_scene(np.moveaxis(photograph, -1, 0)) as scene:
        overview = Overview.read(scene)
    for paint in (in_colour, chip_in_colour):
        picture = paint(overview.colours, overview.stretch)[..., :3]
        assert np.ptp(picture[0, 0]) < 0.01
        assert picture.mean(axis=(0, 1)).argsort().tolist() == [2, 0, 1]


def test_a_red_object_in_shadow_shows_in_its_chip(tmp_path):
    photograph = np.random.default_rng(0).normal(10, 1, (60, 90, 3))
    photograph[:, 60:] += 200
    places = [(15, 15), (15, 40), (45, 15), (45, 40)]
    for place in places:
        photograph[place] = 35, 10, 10
    raster = write_raster(tmp_path / "a.tif", photograph.astype(np.uint8))
    bags = Labels(on_map([shapely.box(c - 3, r - 3, c + 3, r + 3) for r, c in places]))
    report = Report(tmp_path / "report.html", "")
    find_targets(raster, bags, LearnOptions("mi-smf"), limit=Limit(top_n=1), report=report)
    red, green, blue, _ = Parsed(report.path).images[2][10, 10]
    assert red > 0.5 > 2 * green == 2 * blue


def test_a_faint_thing_under_haze_gains_contrast():
    chip = np.full((21, 21, 3), 0.15)
    chip[10, 10] = 0.2
    shown = chip_in_colour(chip, np.array([[0], [1]]))
    assert shown[10, 10, 0] - shown[0, 0, 0] > 0.15


@pytest.mark.parametrize("level", [-20, 0, 5, 120, 400])
def test_a_flat_chip_stays_flat(level):
    noise = np.random.default_rng(0).normal(level, 0.5, (21, 21, 3))
    assert chip_in_colour(noise, STRETCH)[..., :3].std() < 0.03


def test_nodata_is_clear_in_a_chip():
    chip = np.full((2, 2, 3), np.nan)
    assert not chip_in_colour(chip, STRETCH).any()
    chip[0, 0] = 50
    assert chip_in_colour(chip, STRETCH)[..., 3].tolist() == [[1, 0], [0, 0]]
