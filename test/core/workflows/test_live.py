import numpy as np
import pandas
import pytest
import shapely
from bagsight.core.data.sources import Labels
from bagsight.core.errors import BagsightError
from bagsight.core.solvers.queries import most_instructive
from bagsight.core.workflows import find_targets, learn_signature, live
from bagsight.core.workflows.live import Inspector, Workspace
from bagsight.test.scenes import GRID, SPECTRA, on_map, read_map
from geopandas import GeoDataFrame


def at(row, column):
    return GRID * (column + 0.5, row + 0.5)


def view(left, top, right, bottom):
    return np.array([GRID * (left + 0.1, top + 0.1), GRID * (right - 0.1, bottom - 0.1)])


def cells(candidates):
    return [tuple(int(value) for value in (~GRID * (one.x, one.y))[::-1]) for one in candidates]


@pytest.fixture
def workspace(planted):
    return Workspace(planted.raster)


def test_a_view_shows_what_the_finished_map_will(planted, workspace, tmp_path):
    find_targets(planted.raster, planted.labels, output_map=tmp_path / "map.tif")
    lesson, scores = workspace.learn(planted.labels), read_map(tmp_path / "map.tif").squeeze()
    for _ in range(2):  # from the file, and then from what was kept
        seen = live.preview(workspace, lesson, view(7, 5, 41, 33))
        shown = lesson.floors + seen.heights * (lesson.tops - lesson.floors)
        np.testing.assert_allclose(shown, scores[5:33, 7:41], atol=1e-5)
    assert live.preview(workspace, lesson, view(-50, -50, -10, -10)) is None


def test_a_view_from_afar_keeps_each_cells_best_pixel(planted, workspace):
    lesson, whole = workspace.sketch(planted.labels), view(0, 0, 48, 40)
    full = live.preview(workspace, lesson, whole).heights
    pooled = live.preview(workspace, lesson, whole, max_side=12)
    assert pooled.step == 4
    np.testing.assert_array_equal(pooled.heights, full.reshape(10, 4, 12, 4).max(axis=(1, 3)))


def test_one_click_on_a_target_sketches_the_others(planted, workspace):
    click = workspace.mark(shapely.Point(at(*planted.LABELLED[0])), 0)
    lesson = workspace.sketch(Labels(GeoDataFrame(geometry=[click])))
    rows, columns = live.preview(workspace, lesson, view(-9, -9, 999, 999)).peaks()
    assert set(zip(rows[:8], columns[:8])) == {*planted.LABELLED, *planted.HIDDEN}


@pytest.mark.parametrize("seed", range(5))
def test_a_mark_holds_the_pixels_that_its_point_and_error_would(planted, workspace, seed):
    rng = np.random.default_rng(seed)
    point, metres = shapely.Point(GRID * rng.uniform(0, 38, 2)), (seed > 0) * rng.uniform(0.1, 9)
    given = Labels(GeoDataFrame(geometry=[point]), position_error=metres)
    marked = Labels(GeoDataFrame(geometry=[workspace.mark(point, metres)]))
    ours, theirs = (workspace.learn(one).learned.data.bags for one in (marked, given))
    np.testing.assert_array_equal(ours.positive_pixels, theirs.positive_pixels)
    assert seed or len(ours.positive_pixels) == 1


def test_a_mark_off_the_raster_is_empty(workspace):
    assert workspace.mark(shapely.Point(at(-30, -30)), 3).is_empty


def test_a_mark_on_nodata_is_an_error_that_says_so(planted):
    cube = planted.cube.copy()
    cube[3, 3] = np.nan
    workspace = Workspace(planted.variant("gap.tif", cube))
    with pytest.raises(BagsightError, match="valid pixel"):
        workspace.sketch(Labels(GeoDataFrame(geometry=[shapely.Point(at(3, 3))]), position_error=0))
    assert Inspector(workspace).inspect(*at(3, 3), None) is None


def test_a_rejection_sinks_its_like_without_a_new_map(planted):
    cube, decoys = planted.cube.copy(), [(12, 14), (23, 30), (36, 46)]
    for place in decoys:
        cube[place] = SPECTRA[0] + 0.03 * np.sin(np.arange(21))
    workspace = Workspace(planted.variant("decoys.tif", cube))
    listed = live.rank(workspace, workspace.learn(planted.labels))
    assert set(cells(listed[:11])) == {*planted.LABELLED, *planted.HIDDEN, *decoys}
    wrong = listed.pop(cells(listed).index(decoys[0]))
    reviewed = GeoDataFrame({"review": ["rejected"]}, geometry=[wrong.outline])
    lesson = workspace.learn(Labels(planted.labels.features, reviewed=reviewed))
    quick, full = live.rescored(listed, lesson), live.rank(workspace, lesson)
    assert set(cells(quick[:8])) == {*planted.LABELLED, *planted.HIDDEN}
    soon, later = (
        {cell: one.score for cell, one in zip(cells(own), own[:8])} for own in (quick, full)
    )
    assert soon == pytest.approx(later, 1e-4)
    assert sorted(cells(live.by_instruction(quick, lesson))) == sorted(cells(quick))


def test_the_most_instructive_stands_for_many_that_are_unlike_what_is_known():
    known, common, lone = np.eye(3)
    pixels = np.array([known, known, lone, common, common, common])
    assert most_instructive(pixels, known[None])[:2].tolist() == [3, 2]


def test_an_inspection_gives_the_pixel_its_ground_its_class_and_its_match(kinds):
    workspace = Workspace(kinds.raster)
    inspector, lesson = Inspector(workspace, kinds.library()), workspace.learn(kinds.labels)
    for (row, column), name in kinds.truth.items():
        found = inspector.inspect(*at(row, column), lesson)
        np.testing.assert_allclose(found.pixel.values, kinds.cube[row, column], rtol=1e-6)
        assert (found.target.name, found.match.name, found.fits) == (name, name, True)
        assert found.score > 0.5
    corner = inspector.inspect(*at(0, 0), None)
    ring = [kinds.cube[r, c] for r in range(6) for c in range(6) if max(r, c) > 1]
    np.testing.assert_allclose(corner.background.values, np.median(ring, axis=0), rtol=1e-6)
    assert corner.chip[..., 3].sum() == 16 * 16
    assert inspector.inspect(*at(-1, 0), lesson) is None


def test_a_rejected_background_mark_leaves_the_named_marks_as_they_are(kinds):
    wrong = on_map([shapely.box(1, 1, 2, 2)], review=["rejected"], **{"class": ["background"]})
    marks = kinds.labels.features.rename(columns={kinds.labels.label_field: "class"})
    labels = Labels(pandas.concat([marks, wrong], ignore_index=True), "class")
    model = learn_signature(kinds.raster, labels)
    assert [*model.detectors] == ["net", "tarp"]
    assert len(model.rejected) == 1
