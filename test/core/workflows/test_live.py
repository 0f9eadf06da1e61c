import re
from dataclasses import replace

import numpy as np
import pandas
import pytest
import shapely
from bagsight.core.data.sources import Labels
from bagsight.core.errors import BagsightError
from bagsight.core.io.library import read_library
from bagsight.core.solvers.queries import most_instructive
from bagsight.core.steps.training_set import read_training_set
from bagsight.core.workflows import (
    Limit,
    classify,
    draw_sample,
    find_targets,
    learn_signature,
    live,
    target_list,
)
from bagsight.core.workflows.live import Inspector, Workspace
from bagsight.test import fields
from bagsight.test.scenes import (
    GRID,
    SPECTRA,
    WAVELENGTHS,
    on_map,
    read_map,
    write_raster,
)
from geopandas import GeoDataFrame


def at(row, column):
    return GRID * (column + 0.5, row + 0.5)


def view(left, top, right, bottom):
    return np.array([GRID * (left + 0.1, top + 0.1), GRID * (right - 0.1, bottom - 0.1)])


def cells(candidates):
    return [tuple(int(value) for value in (~GRID * (one.x, one.y))[::-1]) for one in candidates]


def pixel(row, column):
    return shapely.box(*GRID * (column, row + 1), *GRID * (column + 1, row))


def marked(places, name="target"):
    """What clicks on some pixels give."""
    fields = {"class": name, "review": [None] * len(places)}
    return live.Marked(GeoDataFrame(fields, geometry=[pixel(*one) for one in places]))


@pytest.fixture
def workspace(planted):
    return Workspace(planted.raster)


def test_a_view_shows_what_the_finished_map_will(planted, workspace, tmp_path):
    find_targets(planted.raster, planted.labels, output_map=tmp_path / "map.tif")
    lesson, scores = (
        live.teach(workspace, planted.labels, False),
        read_map(tmp_path / "map.tif").squeeze(),
    )
    for _ in range(2):  # from the file, and then from what was kept
        seen = live.preview(workspace, lesson, view(7, 5, 41, 33))
        shown = lesson.floors + seen.heights * (lesson.tops - lesson.floors)
        np.testing.assert_allclose(shown, scores[5:33, 7:41], atol=1e-5)
    assert live.preview(workspace, lesson, view(-50, -50, -10, -10)) is None


def test_a_view_from_afar_keeps_each_cells_best_pixel(planted, workspace):
    lesson, whole = live.sketch(workspace, planted.labels, False), view(0, 0, 48, 40)
    full = live.preview(workspace, lesson, whole).heights
    pooled = live.preview(workspace, lesson, whole, max_side=12)
    assert pooled.step == 4
    np.testing.assert_array_equal(pooled.heights, full.reshape(10, 4, 12, 4).max(axis=(1, 3)))


def test_one_click_on_a_target_sketches_the_others(planted, workspace):
    click = workspace.mark(shapely.Point(at(*planted.LABELLED[0])), 0)
    lesson = live.sketch(workspace, Labels(GeoDataFrame(geometry=[click])), False)
    heights = live.preview(workspace, lesson, view(-9, -9, 999, 999)).heights
    assert set(zip(*np.unravel_index(np.argsort(-heights, None)[:8], heights.shape))) == {
        *planted.LABELLED,
        *planted.HIDDEN,
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_mark_holds_the_pixels_that_its_point_and_error_would(planted, workspace, seed):
    rng = np.random.default_rng(seed)
    point, metres = shapely.Point(GRID * rng.uniform(0, 38, 2)), (seed > 0) * rng.uniform(0.1, 9)
    given = Labels(GeoDataFrame(geometry=[point]), position_error=metres)
    marked = Labels(GeoDataFrame(geometry=[workspace.mark(point, metres)]))
    with workspace.opened() as scene:
        ours, theirs = (read_training_set([scene], x, "auto", "", 0).bags for x in (marked, given))
    np.testing.assert_array_equal(ours.positive_pixels, theirs.positive_pixels)
    assert seed or len(ours.positive_pixels) == 1


def test_a_mark_off_the_raster_is_empty(workspace):
    assert workspace.mark(shapely.Point(at(-30, -30)), 3).is_empty


def test_a_mark_on_nodata_is_an_error_that_says_so(planted):
    cube = planted.cube.copy()
    cube[3, 3] = np.nan
    workspace = Workspace(planted.variant("gap.tif", cube))
    with pytest.raises(BagsightError, match="valid pixel"):
        live.sketch(workspace, marked([(3, 3)]).labels, False)
    assert not workspace.has_data(pixel(3, 3))
    assert workspace.has_data(pixel(3, 4))
    assert Inspector(workspace).inspect(*at(3, 3), None) is None


def test_a_rejection_sinks_its_like_without_a_new_map(planted):
    cube, decoys = planted.cube.copy(), [(12, 14), (23, 30), (36, 46)]
    for place in decoys:
        cube[place] = SPECTRA[0] + 0.03 * np.sin(np.arange(21))
    workspace = Workspace(planted.variant("decoys.tif", cube))
    listing = live.rank(workspace, live.teach(workspace, planted.labels, False))
    assert set(cells(listing.likely)) == {*planted.HIDDEN, *decoys}
    wrong = listing.waiting[cells(listing.waiting).index(decoys[0])]
    reviewed = GeoDataFrame({"review": ["rejected"]}, geometry=[wrong.outline])
    lesson = live.teach(workspace, Labels(planted.labels.features, reviewed=reviewed), False)
    quick = live.rescored(listing.settled([wrong.outline], 0), lesson).waiting
    full = live.rank(workspace, lesson).waiting
    assert decoys[0] not in cells(quick) + cells(full)
    assert set(cells(quick[:4])) == {*planted.HIDDEN}
    soon, later = (
        {cell: one.score for cell, one in zip(cells(own), own[:4])} for own in (quick, full)
    )
    assert soon == pytest.approx(later, 1e-4)
    assert sorted(cells(live.by_instruction(quick, lesson))) == sorted(cells(quick))


def test_the_most_instructive_stands_for_many_that_are_unlike_what_is_known():
    known, common, lone = np.eye(3)
    pixels = np.array([known, known, lone, common, common, common])
    assert most_instructive(pixels, known[None])[:2].tolist() == [3, 2]


def test_an_inspection_gives_the_pixel_its_ground_its_class_and_its_match(kinds):
    workspace = Workspace(kinds.raster)
    inspector, lesson = (
        Inspector(workspace, kinds.library()),
        live.teach(workspace, kinds.labels, False),
    )
    for (row, column), name in kinds.truth.items():
        found = inspector.inspect(*at(row, column), lesson)
        np.testing.assert_allclose(found.pixel.values, kinds.cube[row, column], rtol=1e-6)
        assert (found.target.name, found.match.name, found.fits) == (name, name, True)
        assert found.score > 0.5
    corner = inspector.inspect(*at(0, 0), None)
    ring = [kinds.cube[r, c] for r in range(6) for c in range(6) if max(r, c) > 1]
    np.testing.assert_allclose(corner.background.values, np.median(ring, axis=0), rtol=1e-6)
    assert inspector.inspect(*at(-1, 0), lesson) is None


def test_a_rejected_background_mark_leaves_the_named_marks_as_they_are(kinds):
    wrong = on_map([shapely.box(1, 1, 2, 2)], review=["rejected"], **{"class": ["background"]})
    marks = kinds.labels.features.rename(columns={kinds.labels.label_field: "class"})
    labels = Labels(pandas.concat([marks, wrong], ignore_index=True), "class")
    model = learn_signature(kinds.raster, labels)
    assert [*model.detectors] == ["net", "tarp"]
    assert len(model.rejected) == 1


def test_the_answer_is_that_of_the_finished_report(planted, workspace, tmp_path):
    listing = live.rank(workspace, live.teach(workspace, planted.labels, False))
    assert listing.answer.startswith("4 confirmed, 4 more likely, ")
    report = tmp_path / "report.html"
    find_targets(planted.raster, planted.labels, limit=Limit(keep="likely"), report=report)
    assert listing.answer in report.read_text("utf-8")
    one_more = listing.settled([listing.likely[0].outline], 1)
    assert one_more.answer.startswith("5 confirmed, 3 more likely, ")


def test_an_area_of_interest_limits_the_view_and_the_list_but_not_the_lesson(planted, workspace):
    row, column = planted.HIDDEN[0]
    area = pixel(row, column).buffer(5 * GRID.a, cap_style="square", join_style="mitre")
    lesson = live.teach(workspace, planted.labels, False)
    heights = live.preview(workspace, lesson, view(0, 0, 48, 40), area).heights
    assert 0 < np.isfinite(heights).sum() <= 11 * 11
    assert np.nanargmax(heights) == np.ravel_multi_index((row, column), heights.shape)
    assert all(
        area.contains(shapely.Point(one.x, one.y))
        for one in live.rank(workspace, lesson, area).waiting
    )


def test_clicks_on_plain_ground_are_no_target_and_clicks_on_objects_are_no_land_cover():
    image, centres = fields.ground(120, 0), fields.lattice(120, 40)
    fields.paint(image, centres, 4)
    workspace = Workspace(image)

    def clicks(places):
        boxes = [shapely.box(x, -y - 1, x + 1, -y) for x, y in np.array(places, int)]
        return GeoDataFrame(geometry=boxes)

    def taught(places):
        return live.teach(workspace, Labels(clicks(places)), False)

    stray, objects = taught([(2, 60), (60, 2)]), taught(centres[:3])
    assert (stray.suits_other_job, objects.suits_other_job) == (True, False)
    assert ("agree" in stray.advice, "agree" in objects.advice) == (False, True)
    assert objects.model.fit.exemplars.radius == pytest.approx(4, abs=1)
    assert not objects.model.fit.exemplars.is_cover

    listing = live.rank(workspace, objects)
    confirmed = GeoDataFrame(geometry=[one.outline for one in listing.likely])
    labels = Labels(clicks(centres[:3]), reviewed=confirmed.assign(review="confirmed"))
    assert len(confirmed) > 3
    assert not live.rank(workspace, live.teach(workspace, labels, False)).is_cover


def test_a_mostly_masked_raster_is_said_to_be(planted, log):
    cube = planted.cube.copy()
    cube[10:] = np.nan
    Workspace(planted.raster)
    assert not log.warned("hides")
    Workspace(planted.variant("cloudy.tif", cube))
    assert log.warned("hides about 75%")


def test_a_loaded_model_lists_what_its_tool_does_on_a_raster_in_other_units(planted, model):
    other = planted.variant("other.tif", 1e4 * planted.cube[::-1, :, 2:], WAVELENGTHS[2:])
    workspace = Workspace(other)
    lesson = live.apply(workspace, model, None)
    listed, finished = (
        live.rank(workspace, lesson).likely,
        target_list(other, model, Limit(keep="likely")),
    )
    assert [(one.x, one.y) for one in listed] == [*zip(finished["x"], finished["y"])]
    assert len(listed) == 8
    found = Inspector(workspace).inspect(listed[0].x, listed[0].y, lesson)
    assert found.target.values.mean() == pytest.approx(found.pixel.values.mean(), rel=0.5)


def test_carried_marks_teach_from_their_own_raster_alone(planted):
    """On the next day the targets have moved, so the old marks lie on plain ground."""
    today = planted.variant("today.tif", planted.cube[::-1, ::-1])
    moved = {(39 - row, 49 - column) for row, column in [*planted.LABELLED, *planted.HIDDEN]}
    workspace, yesterday = (
        Workspace(today),
        live.Carried(planted.raster, "a", marked(planted.LABELLED)),
    )
    lesson = live.teach_with(workspace, live.Marked(), [yesterday], False)
    listing = live.rank(workspace, lesson)
    assert (listing.confirmed, set(cells(listing.likely))) == (0, moved)
    assert (lesson.stored.fit.exemplars.bag_pixels == 1).all()

    lesson = live.teach_with(workspace, marked([min(moved)]), [yesterday], False)
    assert len(lesson.stored.fit.exemplars.origins) == 5
    assert live.rank(workspace, lesson).answer.startswith("1 confirmed, 7 more likely")


def test_verdicts_alone_teach_and_rejections_alone_correct_a_model(planted, workspace, model):
    def judged(review, places):
        return live.Marked(None, marked(places).marks.assign(review=review))

    confirmed = judged("confirmed", planted.LABELLED)
    assert confirmed.can_teach
    listing = live.rank(workspace, live.teach(workspace, confirmed.labels, False))
    assert (listing.confirmed, set(cells(listing.likely))) == (4, {*planted.HIDDEN})
    rejected = judged("rejected", planted.HIDDEN[:1])
    assert not rejected.can_teach
    listing = live.rank(workspace, live.apply(workspace, model, rejected.labels))
    assert planted.HIDDEN[0] not in cells(listing.waiting)


def test_live_land_cover_is_the_finished_map_with_its_hectares(patchwork, tmp_path):
    workspace = Workspace(patchwork.raster)
    lesson = live.teach(workspace, patchwork.labels, True)
    finished = classify(patchwork.raster, patchwork.labels, tmp_path / "map.tif")
    whole, wanted = view(-9, -9, 999, 999), read_map(tmp_path / "map.tif").squeeze()
    seen = live.preview(workspace, lesson, whole)
    np.testing.assert_array_equal((seen.classes + 1) * seen.heights, wanted)
    sketched = live.preview(workspace, live.sketch(workspace, patchwork.labels, True), whole)
    assert np.mean((sketched.classes + 1) * sketched.heights == wanted) > 0.9
    hectares = dict(zip(finished.areas["class"][:-1], finished.areas["hectares"]))
    assert live.coverage(workspace, lesson).hectares == pytest.approx(hectares)
    assert live.rough_coverage(workspace, lesson, None).hectares == pytest.approx(hectares, rel=0.1)
    assert lesson.outlook.overall.accuracy == pytest.approx(finished.expected_accuracy)
    assert (lesson.doubtful, lesson.suits_other_job) == ((), False)


@pytest.fixture
def three_fields(tmp_path):
    """Three kinds of ground side by side, each 30 pixels wide."""
    noise = np.random.default_rng(0).normal(0, 0.003, (60, 90, 21))
    return Workspace(write_raster(tmp_path / "three.tif", SPECTRA[:3].repeat(30, 0) + noise))


def lassos(*named):
    boxes = [shapely.box(column, row, column + 8, row + 8) for _, row, column in named]
    return Labels(on_map(boxes, **{"class": [one[0] for one in named]}), "class")


def test_the_ground_that_has_no_label_is_where_one_would_help_most(three_fields):
    labels = lassos(("a", 5, 5), ("a", 40, 15), ("b", 5, 35), ("b", 40, 45))
    gaps = live.coverage(three_fields, live.teach(three_fields, labels, True)).gaps
    assert (~GRID * gaps[0].centroid.coords[0])[0] > 60


def test_lassos_of_land_cover_in_a_search_are_not_flagged_and_suggest_the_other_job(three_fields):
    lesson = live.teach(three_fields, lassos(*(("a", row, 5) for row in (2, 20, 40))), False)
    assert (lesson.doubtful, lesson.suits_other_job) == ((), True)


def test_marks_of_small_things_in_a_class_map_suggest_targets(planted, workspace):
    assert live.teach(workspace, planted.labels, True).suits_other_job


def test_a_samples_interval_narrows_and_its_map_is_found(patchwork, tmp_path):
    drawn = tmp_path / "map.tif"
    classify(patchwork.raster, patchwork.labels, drawn)
    points, lows = draw_sample(drawn, 120).points, []
    for count in (20, 120):
        points["answer"] = points["stratum"].where(points["point"] <= count)
        headline, areas = live.estimate_so_far(drawn, points)
        lows.append(int(re.search(r"interval (\d+)%", headline)[1]))
    assert lows[0] < lows[1] < 100
    assert all(" ha (" in one for one in areas)
    assert live.map_of(points, [patchwork.raster, drawn]) == 1
    with pytest.raises(BagsightError, match="not in the project"):
        live.map_of(points, [patchwork.raster])


@pytest.mark.parametrize("name", ["pins.csv", "pins.sli"])
def test_pinned_spectra_are_read_back_as_a_library(planted, workspace, tmp_path, name):
    found = [Inspector(workspace).inspect(*at(row, 5), None).pixel for row in (1, 2)]
    pins = [replace(one, name=title) for one, title in zip(found, ("bâche", "dry soil"))]
    live.export_spectra(pins, tmp_path / name)
    library = read_library(tmp_path / name)
    assert [*library.names] == ["bâche", "dry soil"]
    np.testing.assert_allclose(library.spectra[1].values, planted.cube[2, 5], rtol=1e-6)


def test_a_folder_gives_each_spectral_raster_once_and_no_result(planted, tmp_path):
    folder = tmp_path / "flights"
    for name in ("day 2", "bagsight-1"):
        (folder / name).mkdir(parents=True)
        write_raster(folder / name / "line.TIF", planted.cube)
    write_raster(folder / "line.bsq", planted.cube, driver="ENVI")
    write_raster(folder / "mask.tif", planted.cube[..., :1])
    (folder / "broken.tif").write_text("no raster")
    (folder / "notes.txt").write_text("windy")
    assert [one.name for one in live.flights_in(folder)] == [
        "broken.tif",
        "line.bsq",
        "day 2_line.TIF",
    ]
    with pytest.raises(BagsightError, match="no raster"):
        live.flights_in(folder / "bagsight-1" / "none")
