"""A search in the panel, by real mouse and keys. `test_panel.py` runs these checks in QGIS.

The fixtures follow one user's work, from an empty project to a saved one, and the checks come in
that order. A check that passes leaves the project as its fixtures made it.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas
import pytest
from bagsight.core.workflows import example_scene
from bagsight.test.gui.panel_use import (
    CTRL,
    FINISH_PAGE,
    MARK_PAGE,
    REVIEW_PAGE,
    SHIFT,
    answer,
    assert_it_fits,
    colours_round,
    drawn,
    finish,
    marks,
    newest_results,
    notes,
    project,
    rings,
    take_messages,
)
from bagsight.test.scenes import read_map
from bagsight.tools.window.driving import layers_named, wait
from bagsight.tools.window.recorder import MODULES_AT_START
from qgis import utils
from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QWheelEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget
from qgis.utils import iface

pytest_plugins = ["bagsight.test.gui.panel_use"]


def make_four_marks(hands, x, y):
    """Click an exact target, a rough car and a look-alike, and draw a lasso round background."""
    page = hands.panel.marking
    page.error.setValue(0)
    hands.click((x + 20.5, y + 20.5))
    page.error.setValue(3)
    hands.name_class("car")
    hands.click((x + 40.5, y + 20.5))
    hands.press(page.not_here)
    hands.click((x + 60.5, y + 20.5))
    hands.lasso([(x + 80, y + 20), (x + 90, y + 20), (x + 90, y + 30), (x + 80, y + 30)])
    hands.settle()


def start_mapping(hands):
    hands.settle()
    hands.turn_to(FINISH_PAGE)
    hands.press(hands.panel.finish.run)


@pytest.fixture(scope="module")
def truth():
    """The example's true targets. Its raster is also that of the released project."""
    return example_scene("scene.tif")[1]


@pytest.fixture(scope="module")
def example(hands):
    hands.press(hands.panel.example)
    hands.settle()


@pytest.fixture
def corner(hands, example):
    """The lower left of the example, which has no marks. Any that the check makes are undone."""
    extent = hands.session.raster.extent()
    yield extent.xMinimum(), extent.yMinimum()
    hands.session.marks.history.setIndex(0)
    hands.name_class("target")
    hands.settle()


@pytest.fixture(scope="module")
def taught(hands, example):
    hands.use_layer("GPS points")


@pytest.fixture(scope="module")
def reviewed(hands, taught):
    """Confirm, skip, reject and go back once. Note each detection, and the map's centre."""
    hands.turn_to(REVIEW_PAGE)
    hands.settle()
    gallery = hands.panel.review.gallery
    seen = SimpleNamespace(first_lesson=hands.session.lesson, places=[], centres=[], rings=[])

    def look():
        seen.places.append([gallery.current.x, gallery.current.y])
        seen.centres.append([*hands.canvas.center()])
        seen.rings.append(rings(hands))

    look()
    for key, then_clicked in zip("ysnb", [hands.canvas, iface.layerTreeView()] * 2):
        hands.key(key)
        then_clicked.setFocus()
        look()
    hands.settle()
    return seen


@pytest.fixture(scope="module")
def saved(hands, reviewed):
    assert project.write("job.qgz")
    return marks(hands)


@pytest.fixture
def reopened(hands, saved):
    project.read("job.qgz")
    hands.settle()


def test_qgis_starts_without_the_panel_and_its_libraries():
    assert "bagsight.plugin" in MODULES_AT_START
    assert not MODULES_AT_START & {"bagsight.gui.panel", "rasterio"}


def test_a_project_of_the_first_format_opens_whole_and_teaches(hands, truth):
    project.read(shutil.copy(Path(__file__).parents[1] / "samples/panel-v1.qgz", "."))
    hands.settle()
    found = []
    for one in hands.session.marks.all():
        figures = np.round([one.outline.area(), *one.outline.centroid().asPoint()], 3)
        found.append([one.role, one.name, one.review, *figures])
    assert found == [
        ["Marks", "bâche", None, 1, 500181.5, 4999981.5],
        ["Marks", "bâche", None, 1, 500056.5, 4999852.5],
        ["Marks", "bâche", None, 21, 500156.5, 4999909.5],
        ["Marks", "background", "rejected", 1, 500060.5, 4999820.5],
        ["Marks", "background", None, 100, 500085, 4999825],
        ["Verdicts", "bâche", "confirmed", 1, 500079.5, 4999853.5],
        ["Verdicts", "bâche", "rejected", 1, 500115.5, 4999918.5],
    ]
    assert [*hands.session.lesson.model.detectors] == ["bâche"]
    # A QGIS that is older than the sample's says so itself.
    assert [one for one in take_messages() if "newer version of QGIS" not in one] == []
    assert hands.panel.marking.tool.name == "bâche"  # so the next click adds to that class
    project.clear()
    hands.settle()


def test_target_here_stays_down_when_it_is_pressed_and_the_last_class_is_gone(hands, example):
    hands.press(hands.panel.marking.here)
    assert hands.panel.marking.here.isChecked()
    assert hands.canvas.mapTool() is hands.panel.marking.tool
    assert hands.panel.marking.classes.names == ["target"]


def test_the_cursor_shows_the_position_error(hands, corner):
    hands.panel.marking.error.setValue(3)
    hands.move(np.add(corner, 40.5))
    assert hands.panel.marking.tool.band.asGeometry().area() == pytest.approx(9 * np.pi, rel=0.01)


def test_a_click_is_a_pixel_or_its_circle_and_a_lasso_its_inside(hands, corner):
    make_four_marks(hands, *corner)
    assert marks(hands) == [
        ["target", None, 1],
        ["car", None, pytest.approx(43, abs=4)],  # all that a circle of 3 m touches
        ["background", "rejected", 1],
        ["background", None, 100],
    ]
    assert [*hands.session.lesson.model.detectors] == ["car", "target"]


def test_a_right_click_erases_and_undo_brings_back(hands, corner):
    make_four_marks(hands, *corner)
    made = marks(hands)
    assert len(made) == 4
    hands.click(np.add(corner, (85, 25)), Qt.MouseButton.RightButton)
    assert marks(hands) == made[:3]
    hands.key("z", CTRL)
    assert marks(hands) == made
    for _ in made:
        hands.key("z", CTRL)
    hands.settle()
    assert marks(hands) == []
    assert hands.panel.overlay.preview is None


def test_a_click_off_the_raster_marks_nothing(hands, corner):
    hands.click(np.add(corner, (-30, 20)))
    assert marks(hands) == []
    assert "off the raster" in notes(hands)


def test_two_stray_clicks_are_no_target(hands, corner):
    hands.panel.marking.error.setValue(0)
    for place in ((20.5, 10.5), (30.5, 15.5)):
        hands.click(np.add(corner, place))
    assert "look like land cover" in notes(hands)


def test_a_layer_keeps_its_labels_and_what_is_left_out_is_named(hands, corner):
    x, y = corner
    rows = [f"near,0,{x + 9},{y + 9}", f"far,0,{x - 99},{y}", f"blank,,{x + 19},{y + 9}"]
    Path("plots.csv").write_text("\n".join(["name,label,x,y", *rows]))
    layer = project.addMapLayer(QgsVectorLayer(str(Path("plots.csv").absolute()), "Plots"))
    hands.use_layer("Plots")
    assert marks(hands) == [["background", None, 1]]
    assert all(words in notes(hands) for words in ("1 of the 3", "'far'", "'blank'"))
    project.removeMapLayer(layer)


def test_a_class_cannot_be_called_no(hands, corner):
    hands.name_class("no")
    assert hands.panel.marking.classes.current == "target"
    assert "another name" in notes(hands)


def test_the_rings_are_the_list_and_the_mistaken_point_is_flagged(hands, taught, truth):
    places = [[*one.geometry().asPoint()] for one in layers_named("GPS points")[0].getFeatures()]
    targets = truth.get_coordinates().to_numpy()
    is_unmarked = np.linalg.norm(targets[:, None] - places, axis=-1).min(axis=1) > 5
    assert sorted(rings(hands)) == sorted(targets[is_unmarked].tolist())
    assert answer(hands).startswith("6 confirmed, 10 more likely, ")
    assert notes(hands).startswith("1 mark disagrees")
    assert_it_fits(hands)
    hands.panel.marking.slider.setValue(100)  # so that the live map covers the marks' ground
    assert drawn(hands) == [
        "Marks (Example scene)",
        "GPS points",
        "Rings",
        "Live map",
        "Example scene",
    ]
    assert ["#ff3b30" in colours_round(hands, place) for place in places] == [False] * 6 + [True]
    hands.panel.marking.slider.setValue(50)


def test_a_held_key_hides_the_overlay_and_so_does_the_toolbars_button(hands, taught):
    ring, shown = rings(hands)[0], drawn(hands)
    assert "#00e5ff" in colours_round(hands, ring)
    QTest.keyPress(hands.canvas, "h")
    assert "Live map" not in drawn(hands)
    assert "#00e5ff" not in colours_round(hands, ring)
    QTest.keyRelease(hands.canvas, "h")
    assert drawn(hands) == shown
    button = utils.plugins["bagsight"].action
    button.trigger()
    assert drawn(hands) == ["Marks (Example scene)", "GPS points", "Example scene"]
    assert hands.canvas.mapTool() is not hands.panel.marking.tool
    button.trigger()
    assert drawn(hands) == shown


def test_spectra_are_pinned_zoomed_exported_and_then_name_the_cursors_pixel(hands, taught):
    spectra, (first, second, *_) = hands.panel.spectra, rings(hands)
    hands.move(first)
    hands.key("p")
    hands.press(spectra.pin)
    hands.click(np.add(first, (6, 0)))
    hands.press(spectra.pin)
    hands.settle()
    assert len(marks(hands)) == 7
    assert [one.name for one in spectra.plot.pins] == ["pin 1", "pin 2"]

    at, none = QPointF(spectra.plot.rect().center()), Qt.MouseButton.NoButton
    turn = at, at, QPoint(), QPoint(0, 360), none, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(spectra.plot, QWheelEvent(*turn, Qt.ScrollPhase.NoScrollPhase, False))
    assert np.ptp(spectra.plot.span) == pytest.approx(0.8**3 * 2000, rel=0.1)
    QTest.mouseDClick(spectra.plot, Qt.MouseButton.LeftButton)
    assert spectra.plot.span is None

    spectra.rename("pin 1", "tarp")
    hands.pick(spectra.pinned, "Export")
    hands.give_file("pins.csv")
    hands.settle()
    assert Path("pins.csv").read_text().startswith("wavelength_nm,tarp,pin 2\n")
    hands.pick(spectra.libraries, "Choose")
    hands.give_file("pins.csv")
    hands.settle()
    hands.move(second)
    hands.settle()
    assert spectra.plot.found.score == pytest.approx(0.7, abs=0.1)
    assert spectra.plot.found.match.name == "tarp"
    hands.pick(spectra.libraries, "aside")


def test_keys_step_through_the_gallery_wherever_the_focus_is(hands, reviewed):
    places = np.array(reviewed.places)
    np.testing.assert_allclose(reviewed.centres, places, atol=0.01)
    assert len(np.unique(places[:4], axis=0)) == 4
    np.testing.assert_allclose(places[4], places[2], atol=0.01)
    assert [len(one) for one in reviewed.rings] == [10, 9, 9, 8, 9]
    assert [review for _, review, _ in marks(hands) if review] == ["confirmed"]
    assert len(reviewed.first_lesson.placed.positive) == 7
    assert len(hands.session.lesson.placed.positive) == 8
    assert answer(hands).startswith("7 confirmed, 9 more likely, ")
    assert not project.snappingConfig().enabled()  # which is QGIS's own use of S
    assert_it_fits(hands)


def test_the_gallery_has_no_mark_but_the_doubtful_one(hands, reviewed):
    own = [one.outline for one in hands.session.marks.all()]
    inside = [
        one.caption
        for one in hands.panel.review.gallery.entries
        if one.is_likely or one.caption == "your mark"
        if any(outline.contains(one.x, one.y) for outline in own)
    ]
    assert inside == ["your mark"]


def test_several_chips_take_one_verdict_and_one_step_back(hands, reviewed):
    gallery, before = hands.panel.review.gallery, marks(hands)
    hands.click_chip(0)
    hands.click_chip(2, SHIFT)
    hands.click_chip(5, CTRL)
    hands.key("n")
    assert [review for _, review, _ in marks(hands)].count("rejected") == 4
    hands.key("b")
    assert marks(hands) == before
    hands.key("a")
    assert 8 <= len(gallery.chosen) <= 16 < gallery.count()  # only those in view
    hands.click_chip(0)
    hands.settle()


def test_chips_follow_the_layers_colours(hands, reviewed):
    gallery = hands.panel.review.gallery

    def chip():
        hands.settle()
        return gallery.chips[gallery.current.x, gallery.current.y]

    true = chip()
    hands.pick(hands.panel.colours, "Short-wave")
    assert chip() != true
    bands = hands.session.raster.renderer().usesBands()
    nm = hands.session.workspace.scene.bands
    assert nm.wavelengths[nm.numbers.searchsorted(bands)] == pytest.approx([2200, 840, 650], abs=20)
    hands.pick(hands.panel.colours, "True colour")
    hands.settle()


def test_the_list_can_be_ordered_by_what_it_would_teach(hands, reviewed):
    page = hands.panel.review
    best = [one.x for one in page.queue.waiting()]
    hands.choose(page.source, "teaches")
    teaching = [one.x for one in page.gallery.entries]
    assert best != teaching
    assert sorted(best) == sorted(teaching)
    hands.choose(page.source, "best first")


def test_confirmed_only_hands_over_the_marked_targets_and_the_confirmed_one(hands, reviewed):
    page = hands.panel.finish
    hands.turn_to(FINISH_PAGE)
    hands.choose(page.keep, "Confirmed only")
    hands.choose(page.waypoints, "CSV")
    assert [*pandas.read_csv(finish(hands) / "waypoints.csv")["status"]] == ["confirmed"] * 7
    assert "Live map" not in drawn(hands)
    assert drawn(hands).index("Marks (Example scene)") < drawn(hands).index(
        "Detections (Example scene)"
    )
    assert_it_fits(hands)
    hands.choose(page.keep, "likely")
    hands.choose(page.waypoints, "GPX")


def test_the_copied_command_gives_what_the_button_did_without_loading_the_panel(hands, reviewed):
    button = finish(hands)
    hands.press(hands.panel.finish.copy)
    words = shlex.split(QApplication.clipboard().text())
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run(words, check=True, capture_output=True, env=traced)
    assert b"bagsight.plugin" in run.stderr
    assert b"bagsight.gui" not in run.stderr

    command = newest_results()
    assert {"waypoints.gpx", "model.json", "report.html"} < {one.name for one in button.iterdir()}
    np.testing.assert_array_equal(read_map(button / "map.tif"), read_map(command / "map.tif"))
    detections = geopandas.read_file(button / "detections.gpkg")
    assert detections.equals(geopandas.read_file(command / "detections.gpkg"))
    assert [*detections["review"].fillna("")] == ["confirmed"] * 7 + [""] * 9


def test_any_layer_of_detections_is_reviewed_into_its_own_field(hands, reviewed):
    path = str((newest_results() / "detections.gpkg").absolute())
    layer, page = project.addMapLayer(QgsVectorLayer(path, "Theirs")), hands.panel.review
    hands.turn_to(REVIEW_PAGE)
    hands.choose(page.source, "Theirs")
    assert page.gallery.count() == 9
    hands.key("n")
    assert geopandas.read_file(path)["review"][7] == "rejected"
    assert marks(hands)[-1][1] == "rejected"
    hands.key("b")
    assert geopandas.read_file(path)["review"].count() == 7
    assert len(marks(hands)) == 8
    project.removeMapLayer(layer)
    assert page.source.currentIndex() == 0


def test_marks_and_verdicts_come_back_with_a_project_that_was_closed_in_mid_run(hands, saved):
    start_mapping(hands)
    project.clear()
    hands.settle()
    assert not project.mapLayers()
    assert hands.panel.example.isVisible()
    project.read("job.qgz")
    hands.settle()
    assert marks(hands) == saved
    assert len(saved) == 8


def test_qgis_does_not_say_that_the_marks_will_be_lost(hands, reopened):
    node = project.layerTreeRoot().findLayer(hands.session.marks.layer("Marks"))
    assert iface.layerTreeView().indicators(node) == []
    asked = []

    def refuse():
        if (box := QApplication.activeModalWidget()) is not None:
            asked.append(box.text())
            box.reject()

    watch = QTimer(interval=100, timeout=refuse)
    watch.start()
    project.setDirty(False)
    iface.actionNewProject().trigger()  # which asks what quitting does
    watch.stop()
    assert (asked, project.mapLayers()) == ([], {})
    project.read("job.qgz")
    hands.settle()


def test_a_click_lands_on_its_pixel_in_another_crs(hands, saved):
    hands.turn_to(MARK_PAGE)
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    iface.actionZoomFullExtent().trigger()
    hands.settle()
    hands.panel.marking.error.setValue(0)
    place = rings(hands)[-1]
    hands.click(place)
    hands.settle()
    newest = [one for one in hands.session.marks.all() if one.role == "Marks"][-1]
    assert [*newest.outline.centroid().asPoint()] == pytest.approx(place, abs=0.01)
    hands.session.marks.history.undo()
    project.setCrs(hands.session.raster.crs())


def test_marks_find_their_raster_when_it_is_added_again(hands, reopened, saved):
    path = hands.session.raster.source()
    project.removeMapLayer(hands.session.raster)
    assert project.write("away.qgz")
    project.read("away.qgz")
    iface.addRasterLayer(path, "Again")
    hands.settle()
    assert (hands.session.raster.name(), marks(hands)) == ("Again", saved)
    project.read("job.qgz")


def test_it_outlives_removed_layers(hands, reopened):
    for role in ("Marks", "Verdicts"):
        project.removeMapLayer(hands.session.marks.layer(role))
    hands.settle()
    assert hands.panel.overlay.preview is None
    hands.use_layer("GPS points")
    start_mapping(hands)
    project.removeMapLayer(hands.session.raster)
    hands.settle()
    assert hands.session.workspace is None
    assert layers_named("Example scene") == []


def test_it_unloads_in_mid_run_and_marks_come_back_without_it(hands, reopened):
    hands.panel.finish.run.click()
    hands.click(rings(hands)[0])
    wait(0.2)
    assert take_messages() == []
    assert not iface.mapCanvas().previewJobsEnabled()
    utils.unloadPlugin("bagsight")
    wait(0.5)
    assert iface.mapCanvas().previewJobsEnabled()
    assert iface.mainWindow().findChildren(QDockWidget, "Bagsight") == []
    assert QgsApplication.taskManager().countActiveTasks() == 0
    assert "Live map" not in [one.name() for one in iface.mapCanvas().layers()]
    iface.mapCanvas().zoomIn()
    project.read("job.qgz")
    assert utils.loadPlugin("bagsight")
    assert utils.startPlugin("bagsight")
    assert layers_named("Marks (Example scene)")[0].featureCount() == 7
