import sys

import numpy as np
import pytest
import shapely
from bagsight.core.data.options import LearnOptions, Limit
from bagsight.core.data.sources import Labels, RasterSource
from bagsight.core.io.maps.score_map import open_scores
from bagsight.core.report.jobs import Report
from bagsight.core.report.pictures import highest_scores
from bagsight.core.workflows import find_targets, learn_signature, score_map, train_emil
from bagsight.test.reports import Parsed
from bagsight.test.scenes import on_map, write_raster

LEARNED = ["The learned spectrum", "Label diagnosis", "Comparison of methods", "Convergence"]
LAST = ["Input and assumptions", "To repeat this run"]
MARKUP = "<img src=x onerror=alert(1)>&amp; {{ 7 * 7 }} $\\bad$"


@pytest.fixture
def report(tmp_path):
    return Report(tmp_path / "report.html", "qgis_process run")


def test_the_full_report_has_every_part_and_needs_no_other_file(planted, report):
    find_targets(planted.raster, planted.labels, limit=Limit(top_n=9), report=report)
    page = Parsed(report.path)
    assert page.within("h2") == ["Map", "Top detections", "Field list", *LEARNED, *LAST]
    listed, new, _, _, flagged = page.within("b")[:5]
    assert (listed, new, flagged) == ("9", "4", "0 of 4")
    assert len(page.images) == 2 + 2 * 9 + 4
    assert all(image.std() > 0 for image in page.images)
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in page.tags}
    assert "http" not in "".join(page.within("style"))


def test_a_chip_is_centred_on_its_detection(planted, report):
    found = find_targets(planted.raster, planted.labels, report=report).detections
    central = found.index[found["x"].between(500_044, 500_046)][0]  # the one at row 17, column 22
    brightness = Parsed(report.path).images[2 + 2 * central + 1][..., :3].sum(axis=-1)
    assert np.unravel_index(brightness.argmax(), brightness.shape) == (10, 10)


@pytest.mark.parametrize("method", ["auto", "efumi", "mi-ace", "mean", "emil"])
def test_learning_writes_the_parts_that_apply(planted, report, method):
    if method == "emil":
        train_emil(planted.raster, planted.labels, report=report)
    else:
        learn_signature(planted.raster, planted.labels, LearnOptions(method), report=report)
    parts = [title for title in LEARNED if method == "auto" or title != "Comparison of methods"]
    assert Parsed(report.path).within("h2") == [*parts, "The bags", *LAST]


def test_scoring_lists_the_missed_target_first(planted, tmp_path, report):
    find_targets(planted.raster, planted.labels, output_map=tmp_path / "map.tif")
    points = [shapely.Point(c + 0.5, r + 0.5) for r, c in (*planted.HIDDEN, (1, 1))]
    score_map(RasterSource(str(tmp_path / "map.tif")), Labels(on_map(points)), report=report)
    page = Parsed(report.path)
    assert page.within("h2") == ["Targets found against false alarms", "Map", "Each target", *LAST]
    assert page.within("td")[:2] == ["4", "missed"]
    assert "4 of 5" in page.within("b")


def test_each_assumption_is_stated_once(planted, report, log):
    cube = planted.cube.copy()
    cube[..., 3], cube[:2, :9] = 0, 0
    bow_tie = shapely.Polygon([(5, 3), (11, 8), (11, 3), (5, 8)])
    labels = Labels(on_map([bow_tie, *planted.boxes[1:]]))
    options = LearnOptions(exclude_bands="20-21")
    find_targets(
        planted.variant("odd.tif", cube), labels, options, report=report, progress=log.progress
    )
    for words in [
        "left out as asked: 20-21",
        "left out as constant: 4",
        "as 400 to 2400 nm",
        "store 0 in every band",
        "every feature of the bags is positive",
        "repaired: feature 0",
        "serves as background",
    ]:
        assert sum(words in line for line in Parsed(report.path).within("li")) == 1, words
        assert sum(words in line for line in log.infos) == 1, words


@pytest.mark.skipif(sys.platform == "win32", reason="no file can have such a name")
def test_a_users_text_stays_text(planted, tmp_path):
    raster = planted.variant(f"{MARKUP}.tif", planted.cube)
    features = on_map(planted.boxes, **{MARKUP: [MARKUP] * 4})
    features.index = [f"${k}\\x$ {MARKUP}" for k in range(4)]
    report = Report(tmp_path / "report.html", f"run '{MARKUP}'", [MARKUP])
    find_targets(raster, Labels(features, MARKUP, MARKUP), report=report)
    page = Parsed(report.path)
    assert not any("onerror" in given for _, given in page.tags)
    assert page.command == f"run '{MARKUP}'"
    assert all(any(MARKUP in text for text in page.within(t)) for t in ("title", "p", "td", "li"))


def test_one_bag_no_detection_two_bands_and_no_place_on_earth(planted, report):
    raster = planted.variant("bare.tif", planted.cube[..., [5, 10]], None, crs=None)
    find_targets(raster, Labels(on_map(planted.boxes[3:])), limit=Limit(threshold=9), report=report)
    page = Parsed(report.path)
    assert "No detection is listed." in page.within("p")
    assert "Unchecked" in page.within("b")


@pytest.mark.parametrize("tile_pixels", [None, 90])
def test_a_shrunken_map_loses_no_peak(tmp_path, tile_pixels):
    scores = np.random.default_rng(0).standard_normal((35, 42))
    raster = write_raster(
        tmp_path / "s.tif", scores[..., None], tiled=True, blockxsize=16, blockysize=16
    )
    with open_scores(raster, tile_pixels=tile_pixels) as surface:
        shrunk = highest_scores(surface, 7)
    assert np.array_equal(shrunk, scores.reshape(5, 7, 6, 7).max(axis=(1, 3)))
