"""Land cover, samples and campaigns in the panel, by real mouse and keys.

`test_jobs.py` runs these checks in the QGIS window. Each fixture starts a project of its own.
"""

import re
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
from bagsight.core.data import style
from bagsight.gui.display import Chips
from bagsight.gui.queues import Entry
from bagsight.test import deliveries
from bagsight.test.gui.panel_use import (
    FINISH_PAGE,
    MARK_PAGE,
    REVIEW_PAGE,
    answer,
    assert_it_fits,
    drawn,
    finish,
    marks,
    newest_results,
    notes,
    project,
    rings,
    take_messages,
)
from bagsight.test.scenes import (
    CRS,
    GRID,
    WAVELENGTHS,
    Patchwork,
    Planted,
    on_map,
    read_map,
    write_raster,
)
from bagsight.tools.window.driving import layers_named
from qgis.utils import iface
from shapely import Point

pytest_plugins = ["bagsight.test.gui.panel_use"]
SAMPLES = Path(__file__).parents[1] / "samples"
FIELDS = {"crop": [(7, 7), (22, 37)], "forest": [(7, 22), (37, 37)], "water": [(7, 37), (22, 22)]}


def at(row, column):
    return GRID * (column + 0.5, row + 0.5)


def lasso_round(hands, row, column, reach=4):
    corners = [(-1, -1), (-1, 1), (1, 1), (1, -1)]
    hands.lasso([at(row + reach * down, column + reach * across) for down, across in corners])


def start_with(hands, path):
    project.clear()
    open_too(hands, path)


def open_too(hands, path):
    hands.drop(path)
    hands.settle()
    hands.canvas.zoomToFullExtent()
    hands.settle()


def cells(places):
    return {tuple(int(one) for one in (~GRID * place)[::-1]) for place in map(tuple, places)}


def class_rows(hands):
    classes = hands.panel.marking.classes
    rows = map(classes.topLevelItem, range(classes.topLevelItemCount()))
    return [[row.text(column) for column in range(5)] for row in rows]


@pytest.fixture(scope="module")
def patchwork():
    return Patchwork(Path.cwd())


@pytest.fixture(scope="module")
def planted():
    Path("flights").mkdir()
    return Planted(Path.cwd() / "flights")


@pytest.fixture(scope="module")
def classed(hands, patchwork):
    """Lasso a crop as if it were a target, take the hint, and go on by the classes' keys."""
    start_with(hands, patchwork.raster.path)
    hands.name_class("crop")
    for field in FIELDS["crop"]:
        lasso_round(hands, *field)
    hands.settle()
    hands.follow(hands.panel.notes, "Switch to land cover")
    for name in ("water", "forest"):
        hands.name_class(name)
    for turn in range(2):
        for key, name in zip("23", ("water", "forest")):
            hands.key(key)
            lasso_round(hands, *FIELDS[name][turn])
            hands.settle()


@pytest.fixture(scope="module")
def finished(hands, classed):
    return finish(hands)


@pytest.fixture(scope="module")
def yesterday(hands, planted):
    """Click four targets, and finish. Return the folder of results."""
    start_with(hands, planted.raster.path)
    for place in planted.LABELLED:
        hands.click(at(*place))
    return finish(hands)


@pytest.fixture(scope="module")
def today(planted):
    """The same ground, on which the targets have moved. Return its file and their places."""
    raster = planted.variant("today.tif", planted.cube[::-1, ::-1])
    return raster.path, {(39 - r, 49 - c) for r, c in (*planted.LABELLED, *planted.HIDDEN)}


def test_each_class_has_its_key_its_colour_and_its_hectares(hands, classed, patchwork):
    rows = class_rows(hands)
    assert [row[:3] for row in rows] == [
        ["1", "crop", "2"],
        ["2", "water", "2"],
        ["3", "forest", "2"],
        ["", "no class", ""],
    ]
    for row in rows[:3]:
        pixels = np.sum(patchwork.values == 1 + patchwork.names.index(row[1]))
        assert float(row[3]) == pytest.approx(pixels * 4 / 1e4, rel=0.08)
    swatch = hands.panel.marking.classes.topLevelItem(1).icon(1).pixmap(12).toImage()
    assert swatch.pixelColor(1, 1).name() == style.class_colours(patchwork.names)[2]
    assert re.fullmatch(r"About (9\d|100)% of each class should be right", answer(hands))
    assert drawn(hands) == ["Marks (patchwork)", "Live map", "patchwork"]
    assert_it_fits(hands)


def test_it_goes_to_the_roof_that_no_class_is_like(hands, classed):
    hands.key("w")
    ((row, column),) = cells([hands.canvas.center()])
    assert 48 <= row < 57
    assert 3 <= column < 12


def test_finish_writes_the_class_map_polygons_areas_and_report(hands, finished, patchwork):
    assert np.mean(read_map(finished / "classes.tif") == patchwork.values) > 0.95
    assert set(geopandas.read_file(finished / "classes.gpkg")["class"]) >= {*patchwork.names}
    areas = pandas.read_csv(finished / "areas.csv").set_index("class")["hectares"]
    for _, name, _, hectares, _ in class_rows(hands):
        assert areas[name] == pytest.approx(float(hectares), rel=0.01)
    assert "should be mapped rightly" in (finished / "report.html").read_text("utf-8")
    assert drawn(hands) == ["Marks (patchwork)", "Class map (patchwork)", "patchwork"]


def test_a_samples_interval_narrows_as_the_answers_come(hands, finished, patchwork):
    hands.follow(hands.panel.finish.outcome, "Check a sample")
    hands.settle()
    gallery, keys, widths = hands.panel.review.gallery, dict(zip((1, 3, 2, 0), "1230")), []
    assert not {"Live map", "Class map (patchwork)"} & {*drawn(hands)}
    for _ in range(2):
        for _ in range(16):
            (place,) = cells([(gallery.current.x, gallery.current.y)])
            hands.key(keys[patchwork.values[place]])
        low, high = re.search(r"interval (\d+)% to (\d+)%", answer(hands)).groups()
        widths.append(int(high) - int(low))
    assert widths[1] < widths[0]
    assert hands.panel.answer.detail.text().startswith("32 of 300")
    answers = geopandas.read_file(finished / "sample.gpkg")["answer"]
    assert [*answers.notna()] == [True] * 32 + [False] * 268
    assert_it_fits(hands)
    hands.turn_to(MARK_PAGE)
    hands.press(hands.panel.marking.undo)  # of the last lasso, and of no answer
    assert geopandas.read_file(finished / "sample.gpkg")["answer"].count() == 32
    hands.press(hands.panel.marking.redo)
    hands.turn_to(REVIEW_PAGE)
    hands.settle()
    hands.follow(hands.panel.notes, "Write the table")
    hands.settle()
    assert "true_ha" in pandas.read_csv(newest_results() / "estimate.csv")


def test_a_new_lasso_brings_the_live_map_back(hands, finished):
    hands.turn_to(MARK_PAGE)
    node = project.layerTreeRoot().findLayer(layers_named("Class map (patchwork)")[0])
    node.setItemVisibilityChecked(True)
    hands.canvas.zoomToFullExtent()
    assert "Live map" not in drawn(hands)
    hands.name_class("roof")
    lasso_round(hands, 52, 7, 3)
    assert "Live map" in drawn(hands)
    assert hands.session.lesson.names == ("crop", "forest", "roof", "water")


def test_a_project_of_the_second_format_opens_whole(hands, patchwork):
    write_raster("second.tif", patchwork.cube[::-1], WAVELENGTHS)
    project.read(shutil.copy(SAMPLES / "panel-v2.qgz", "."))
    hands.settle()
    hands.choose(hands.panel.raster, "second")
    hands.settle()
    assert marks(hands) == [["water", None, 256]]
    assert hands.session.area.area == pytest.approx(80 * 80, rel=0.02)
    assert hands.panel.cover.isChecked()
    assert "'patchwork' teach too" in notes(hands)
    assert hands.session.lesson.names == ("crop", "forest", "water")
    assert [one for one in take_messages() if "newer version of QGIS" not in one] == []


def test_a_class_is_renamed_on_all_the_rasters_that_share_it_and_keeps_its_key(hands):
    classes = hands.panel.marking.classes
    before, hectares = [*classes.names], dict(hands.session.coverage.hectares)
    classes.rename("water", "lake")
    hands.settle()
    assert hands.session.lesson.names == ("crop", "forest", "lake")
    hands.press(hands.panel.marking.undo)
    hands.settle()
    assert (hands.session.coverage.hectares, classes.names) == (hectares, before)

    hands.choose(hands.panel.raster, "patchwork")
    hands.settle()
    classes.rename(before[0], "first")
    classes.rename("water", "pond")
    hands.choose(hands.panel.raster, "second")
    hands.settle()
    assert classes.names == ["first", *(one.replace("water", "pond") for one in before[1:])]


def test_a_folders_class_maps_do_not_hide_the_live_map(hands):
    Path("dates").mkdir()
    shutil.copy("second.tif", "dates")
    hands.panel.finish.folder.setFilePath(str(Path.cwd()))
    hands.turn_to(FINISH_PAGE)
    hands.press(hands.panel.finish.run_folder)
    hands.give_file("dates")
    hands.settle()
    assert len(layers_named("Class map (second.tif)")) == 1
    assert "Class map (second.tif)" not in drawn(hands)


def test_it_says_at_once_that_a_carried_raster_is_gone(hands):
    project.removeMapLayer(layers_named("patchwork")[0])
    assert "cannot teach until" in notes(hands)
    assert hands.session.lesson.names == ("pond",)


def test_a_count_is_checked_cell_by_cell(hands, yesterday, planted):
    hands.follow(hands.panel.finish.outcome, "Check a sample")
    hands.settle()
    gallery, targets = (
        hands.panel.review.gallery,
        [at(*one) for one in (*planted.LABELLED, *planted.HIDDEN)],
    )
    while gallery.current is not None:
        hands.key("y" if any(gallery.current.outline.contains(*one) for one in targets) else "n")
    assert answer(hands) == "About 8 targets (95% interval 8 to 8)"
    assert "within the outline" in notes(hands)


def test_marks_are_carried_to_the_next_raster_and_teach_with_its_own(hands, yesterday, today):
    path, targets = today
    open_too(hands, path)
    hands.follow(hands.panel.notes, "Carry over")
    assert answer(hands).startswith("8 likely")
    assert cells(rings(hands)) == targets
    hands.click(at(*min(targets)))
    assert answer(hands).startswith("1 confirmed, 7 more likely")
    assert len(hands.session.lesson.stored.fit.exemplars.origins) == 5
    points = geopandas.read_file(finish(hands) / "waypoints.gpx", layer="waypoints")
    assert [*points["cmt"]] == ["confirmed"] + ["likely"] * 7


def test_a_raster_that_is_dropped_again_has_its_marks_and_its_pins(hands, planted):
    start_with(hands, planted.raster.path)
    hands.click(at(*planted.LABELLED[0]))
    hands.key("p")
    hands.settle()
    pins = len(hands.panel.spectra.plot.pins)
    open_too(hands, write_raster("fewer.tif", planted.cube[..., :5], WAVELENGTHS[:5]).path)
    assert hands.panel.spectra.plot.pins == []
    open_too(hands, planted.raster.path)
    assert (len(layers_named("scene")), len(marks(hands))) == (1, 1)
    assert len(hands.panel.spectra.plot.pins) == pins > 0


def test_a_raster_that_is_still_being_read_is_not_left_for_one_with_marks(hands, planted):
    start_with(hands, planted.raster.path)
    hands.click(at(*planted.LABELLED[0]))
    open_too(hands, write_raster("slow.tif", np.tile(planted.cube, (12, 12, 1)), WAVELENGTHS).path)
    assert hands.session.raster.name() == "slow"

    hands.choose(hands.panel.raster, "scene")
    hands.settle()
    hands.panel.raster.setLayer(layers_named("slow")[0])
    hands.panel.hide()  # No event is handled meanwhile, so the reading cannot have ended.
    hands.panel.show()
    hands.settle()
    assert hands.session.raster.name() == "slow"


def test_a_project_opens_on_the_raster_with_marks_even_if_another_was_taken_first(hands, planted):
    start_with(hands, write_raster("bare.tif", planted.cube, WAVELENGTHS).path)
    open_too(hands, planted.raster.path)
    hands.click(at(*planted.LABELLED[0]))
    hands.settle()
    project.write("two.qgz")

    def take_time():
        hands.settle()

    project.layersAdded.connect(take_time)
    project.read("two.qgz")
    project.layersAdded.disconnect(take_time)
    hands.settle()
    assert hands.session.raster.name() == "scene"


def test_another_tools_detections_take_a_class_and_keep_what_may_not_change(hands, planted):
    start_with(hands, planted.raster.path)
    for name, place in zip(("tarp", "tent"), planted.LABELLED):
        hands.name_class(name)
        hands.click(at(*place))
        hands.settle()
    hands.turn_to(REVIEW_PAGE)
    cases = ("pending", False, "confirmed"), ("pending", True, "pending"), (0, False, 0)
    for (row, column), (review, is_locked, written) in zip(planted.HIDDEN, cases):
        path, point = f"theirs-{row}.gpkg", Point(column + 0.5, row + 0.5)
        on_map([point], review=[review]).set_crs(CRS).to_file(path)
        iface.addVectorLayer(path, path, "ogr").setReadOnly(is_locked)
        hands.choose(hands.panel.review.source, path)
        assert ("no text field" in notes(hands)) == (written == review)
        hands.key("2")
        assert marks(hands)[-1] == ["tent", "confirmed", 4]
        assert hands.panel.review.gallery.count() == 0
        assert geopandas.read_file(path)["review"][0] == written
    assert_it_fits(hands)


def test_a_mark_is_given_another_class_and_a_removed_class_leaves_its_rejections(hands, planted):
    queue, marked = hands.panel.review.queue, hands.session.marks
    first = marked.all()[0]
    queue.answer(
        [Entry(first.outline, *first.outline.centroid().asPoint(), "", name="tent")], "confirmed"
    )
    assert {one.name for one in marked.all() if one.outline.isGeosEqual(first.outline)} == {"tent"}
    marked.edit([first._replace(name="tent", review="rejected", role="Verdicts")])
    hands.panel.marking.classes.remove("tent")
    assert [one[:2] for one in marks(hands)] == [["tent", "rejected"]]


def test_a_verdict_after_the_results_outdates_them(hands, planted):
    start_with(hands, planted.raster.path)
    hands.follow(hands.panel.notes, "Show the raster in")
    assert "Show the raster" not in notes(hands)
    assert hands.session.raster.renderer().usesBands() != [1, 2, 3]
    for place in planted.LABELLED:
        hands.click(at(*place))
    finish(hands)
    assert "have changed" not in hands.panel.finish.outcome.toPlainText()
    hands.turn_to(REVIEW_PAGE)
    hands.key("n")
    assert "Detections (scene)" not in drawn(hands)
    assert "have changed" in hands.panel.finish.outcome.toPlainText()


def test_a_model_maps_an_area_of_interest_and_comes_back_with_the_project(hands, yesterday, today):
    path, targets = today
    start_with(hands, path)
    assert project.write("first.qgz")
    hands.pick(hands.panel.marking.start_from, "A model")
    hands.give_file(yesterday / "model.json")
    assert answer(hands).startswith("8 likely")
    hands.pick(hands.panel.marking.area, "Draw")
    hands.lasso([at(-2, -2), at(-2, 52), at(18, 52), at(18, -2)])
    hands.settle()
    Path("elsewhere").mkdir()
    assert project.write("elsewhere/model.qgz")
    project.read("elsewhere/model.qgz")
    assert f"'{yesterday.name}/model.json' maps" in notes(hands)
    north = {one for one in targets if one[0] < 18}
    assert cells(rings(hands)) == north
    hands.turn_to(REVIEW_PAGE)
    hands.key("n")
    found = geopandas.read_file(finish(hands) / "detections.gpkg").dropna(subset="rank")
    assert cells(zip(found["x"], found["y"])) == cells(rings(hands)) < north


def test_a_model_is_found_when_it_has_moved_with_the_project(hands, yesterday, today):
    Path("packed").mkdir()
    start_with(hands, shutil.copy(today[0], "packed"))
    hands.drop(shutil.copy(yesterday / "model.json", "packed"))
    hands.settle()
    assert project.write(str(Path("packed/job.qgz").absolute()))
    project.clear()
    project.read(str(Path("packed").rename("moved").absolute() / "job.qgz"))
    assert "'moved/model.json' maps" in notes(hands)
    assert cells(rings(hands)) == today[1]


def test_a_folder_of_flights_gets_a_list_each_and_a_summary(hands, yesterday, today, planted):
    planted.variant("unplaced.tif", planted.cube[:, ::-1], crs=None)
    Path("flights/broken.tif").write_text("no raster")
    start_with(hands, today[0])
    hands.drop(yesterday / "model.json")
    hands.settle()
    hands.turn_to(FINISH_PAGE)
    hands.press(hands.panel.finish.run_folder)
    hands.give_file("flights")
    hands.settle()
    summary = pandas.read_csv(newest_results() / "flights.csv").set_index("flight")
    assert [*summary["status"].items()] == [
        ("broken.tif", "failed"),
        ("scene.tif", "done"),
        ("today.tif", "done"),
        ("unplaced.tif", "done"),
    ]
    assert [*summary["listed"][1:]] == [8, 8, 8]
    assert (newest_results() / "today.tif/waypoints.gpx").exists()
    said = hands.panel.finish.outcome.toPlainText()
    assert all(words in said for words in ("3 of 4", "Cannot open", "unplaced.tif: No waypoints"))


def test_the_panel_speaks_of_cloud_and_of_waypoints_that_it_cannot_write(hands, planted):
    cube = planted.cube.copy()
    cube[15:] = np.nan
    start_with(hands, write_raster("cloudy.tif", cube, WAVELENGTHS, crs=None).path)
    assert "hides about 62%" in notes(hands)
    hands.click(at(30, 9))
    assert "masked as cloud" in notes(hands)
    assert marks(hands) == []
    hands.click(at(*planted.LABELLED[1]))
    finish(hands)
    assert "No waypoints were written" in hands.panel.finish.outcome.toPlainText()


def test_a_chip_of_a_photograph_has_its_colours(hands):
    """With black, which is no nodata, and with bytes over 127."""
    photo = np.random.default_rng(0).integers((90, 130, 60), (110, 250, 80), (40, 40, 3))
    photo[20:22] = 0
    project.clear()
    iface.addRasterLayer(write_raster("photo.tif", photo.astype(np.uint8)).path, "photo")
    hands.settle()
    chip = Chips(hands.session.raster).cut(hands.session.raster.extent())
    shown = [[chip.pixelColor(x, y).getRgb() for x in range(40)] for y in range(40)]
    with_gamma = 255 * np.dstack([photo / 255, np.ones((40, 40))]) ** 0.8
    assert np.array(shown) == pytest.approx(with_gamma, abs=1)


def test_a_products_main_file_can_be_dropped(hands):
    """QGIS rewrites a VRT as it loads it, and the panel must not read it meanwhile."""
    Path("landsat").mkdir()
    versions = set()

    def note_version():
        if hands.session.raster is not None:
            versions.add(Path(hands.session.raster.source()).read_bytes())

    project.clear()
    hands.session.opened.connect(note_version)
    open_too(hands, deliveries.landsat(Path("landsat"))[0])
    hands.session.opened.disconnect(note_version)
    assert versions == {Path(hands.session.raster.source()).read_bytes()}
    assert hands.session.workspace.scene.bands.wavelengths is not None
    assert hands.session.raster.source().endswith(".vrt")
