"""The panel under a real mouse and keys. `test_panel.py` runs these checks in the QGIS window.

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
import pytest
from bagsight.core.workflows import example_scene
from bagsight.test.scenes import read_map
from bagsight.tools.window.driving import layers_named, wait
from bagsight.tools.window.hands import Hands
from bagsight.tools.window.recorder import MODULES_AT_START
from qgis import utils
from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QScrollArea
from qgis.utils import iface

CTRL = Qt.KeyboardModifier.ControlModifier
REVIEW_PAGE, FINISH_PAGE = 1, 2
project = QgsProject.instance()


def marks(hands):
    return [[one.name, one.review, round(one.outline.area())] for one in hands.session.marks.all()]


def rings(hands):
    overlay, grid = hands.panel.overlay, hands.session.workspace.scene.grid
    return [
        grid.to_map(overlay.preview.on_grid(np.array(one[:2]))).tolist() for one in overlay.rings
    ]


def take_messages():
    texts = [item.text() for item in iface.messageBar().items()]
    iface.messageBar().clearWidgets()
    return texts


def colours_round(hands, point):
    image, at = hands.canvas.grab().toImage(), hands.on_screen(point)
    near = range(-22, 23)
    return {image.pixelColor(at.x() + x, at.y() + y).name() for x in near for y in near}


def type_class(hands, name):
    QTest.keyClick(hands.panel.marking.name, "a", CTRL)
    QTest.keyClicks(hands.panel.marking.name, f"{name}\r")


def make_four_marks(hands, x, y):
    """Click an exact target, a rough car and a look-alike, and draw a lasso round background."""
    page = hands.panel.marking
    page.error.setValue(0)
    hands.click((x + 20.5, y + 20.5))
    page.error.setValue(3)
    type_class(hands, "car")
    hands.click((x + 40.5, y + 20.5))
    hands.press(page.not_here)
    hands.click((x + 60.5, y + 20.5))
    hands.lasso([(x + 80, y + 20), (x + 90, y + 20), (x + 90, y + 30), (x + 80, y + 30)])


def start_mapping(hands):
    hands.turn_to(FINISH_PAGE)
    hands.press(hands.panel.finish.run)


@pytest.fixture(autouse=True)
def no_other_complaint():
    yield
    assert take_messages() == []


@pytest.fixture(scope="module")
def truth():
    """The example's true targets. Its raster is also that of the released project."""
    return example_scene("scene.tif")[1]


@pytest.fixture(scope="module")
def hands():
    hands = Hands()
    hands.panel.finish.folder.setFilePath(str(Path.cwd()))
    return hands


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
    type_class(hands, "target")
    hands.panel.marking.take_tool(hands.panel.marking.here)
    hands.settle()


@pytest.fixture(scope="module")
def taught(hands, example):
    hands.use_layer("GPS points")


@pytest.fixture(scope="module")
def reviewed(hands, taught):
    """Confirm, skip, reject and go back twice. Note each detection, and the map's centre."""
    hands.turn_to(REVIEW_PAGE)
    hands.settle()
    page = hands.panel.review
    seen = SimpleNamespace(first_lesson=hands.session.lesson, places=[], centres=[])

    def look():
        seen.places.append([page.current.x, page.current.y])
        seen.centres.append([*hands.canvas.center()])

    look()
    for key in "ysnbb":
        hands.key(key)
        hands.canvas.setFocus()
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
    project.clear()
    hands.settle()


def test_the_cursor_shows_the_position_error(hands, corner):
    hands.panel.marking.error.setValue(3)
    hands.move(np.add(corner, 40.5))
    assert hands.panel.marking.tool.band.asGeometry().area() == pytest.approx(9 * np.pi, rel=0.01)


def test_a_click_is_a_pixel_or_its_circle_and_a_lasso_its_inside(hands, corner):
    make_four_marks(hands, *corner)
    hands.settle()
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
    assert take_messages() == ["That is off the raster. Mark a place on it."]


def test_a_layer_keeps_its_labels_and_what_is_left_out_is_named(hands, corner):
    x, y = corner
    rows = [f"near,0,{x + 9},{y + 9}", f"far,0,{x - 99},{y}", f"blank,,{x + 19},{y + 9}"]
    Path("plots.csv").write_text("\n".join(["name,label,x,y", *rows]))
    layer = project.addMapLayer(QgsVectorLayer(str(Path("plots.csv").absolute()), "Plots"))
    hands.use_layer("Plots")
    assert marks(hands) == [["background", None, 1]]
    (message,) = take_messages()
    assert all(words in message for words in ("1 of the 3", "'far'", "'blank'"))
    project.removeMapLayer(layer)


def test_a_class_cannot_be_called_no(hands, corner):
    type_class(hands, "no")
    assert hands.panel.marking.name.currentText() == "target"
    (message,) = take_messages()
    assert "another name" in message


def test_the_live_map_rings_every_target_and_flags_the_mistaken_point(hands, taught, truth):
    assert sorted(rings(hands)[:16]) == sorted(truth.get_coordinates().to_numpy().tolist())
    places = [[*one.geometry().asPoint()] for one in layers_named("GPS points")[0].getFeatures()]
    assert ["#ff3b30" in colours_round(hands, place) for place in places] == [False] * 6 + [True]
    assert hands.panel.status.text().startswith("1 mark disagrees")
    QTest.keyClick(hands.panel.slider, Qt.Key.Key_Home)
    assert rings(hands) == []
    hands.panel.slider.setValue(50)


def test_the_plot_names_the_pixel_under_the_cursor(hands, taught):
    panel, bands = hands.panel, hands.session.workspace.scene.bands
    first, second, *_ = rings(hands)
    hands.move(first)
    hands.settle()
    lines = zip(bands.wavelengths, panel.plot.found.target.values)
    Path("library.csv").write_text("nm,tarp\n" + "\n".join(f"{nm},{v}" for nm, v in lines))
    panel.library.setFilePath(str(Path("library.csv").absolute()))
    hands.settle()
    hands.move(second)
    hands.settle()
    assert panel.plot.found.score == pytest.approx(0.7, abs=0.1)
    assert panel.plot.found.match.name == "tarp"
    panel.library.setFilePath("")


def test_it_fits_a_small_screen(hands, taught):
    assert (iface.mainWindow().width(), iface.mainWindow().height()) == (1366, 728)
    scroll = hands.panel.findChild(QScrollArea)
    assert scroll.verticalScrollBar().maximum() == scroll.horizontalScrollBar().maximum() == 0


def test_keys_step_through_the_list_and_the_map_follows(hands, reviewed):
    places = np.array(reviewed.places)
    np.testing.assert_allclose(reviewed.centres, places, atol=0.01)
    assert len(np.unique(places[:4], axis=0)) == 4
    np.testing.assert_allclose(places[4:], places[[2, 1]], atol=0.01)
    assert [review for _, review, _ in marks(hands) if review] == ["confirmed"]
    assert len(reviewed.first_lesson.placed.positive) == 7
    assert len(hands.session.lesson.placed.positive) == 8
    assert hands.panel.review.has_chip
    assert not project.snappingConfig().enabled()  # which is QGIS's own use of S


def test_the_list_can_be_ordered_by_what_it_would_teach(hands, reviewed):
    page = hands.panel.review
    best = [one.x for one in page.waiting()]
    QTest.keyClick(page.order, Qt.Key.Key_Down)
    teaching = [one.x for one in page.waiting()]
    assert best != teaching
    assert sorted(best) == sorted(teaching)


def test_the_copied_command_gives_what_the_button_did_without_loading_the_panel(hands, reviewed):
    start_mapping(hands)
    hands.settle()
    names = {layer.name() for layer in project.mapLayers().values()}
    assert {"Detections (Example scene)", "Detection map (Example scene)"} < names

    hands.press(hands.panel.finish.copy)
    words = shlex.split(QApplication.clipboard().text())
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run(words, check=True, capture_output=True, env=traced)
    assert b"bagsight.plugin" in run.stderr
    assert b"bagsight.gui" not in run.stderr

    button, command = Path("bagsight-1"), Path("bagsight-2")
    assert {"waypoints.gpx", "model.json", "report.html"} < {one.name for one in button.iterdir()}
    np.testing.assert_array_equal(read_map(button / "map.tif"), read_map(command / "map.tif"))
    detections = geopandas.read_file(button / "detections.gpkg")
    assert detections.equals(geopandas.read_file(command / "detections.gpkg"))
    assert [*detections["review"].dropna()] == ["confirmed"]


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


def test_a_click_lands_on_its_pixel_in_another_crs(hands, saved):
    hands.turn_to(0)
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    iface.actionZoomFullExtent().trigger()
    hands.settle()
    hands.panel.marking.error.setValue(0)
    place = rings(hands)[-1]
    hands.click(place)
    newest = [one for one in hands.session.marks.all() if one.role == "Marks"][-1]
    assert [*newest.outline.centroid().asPoint()] == pytest.approx(place, abs=0.01)
    hands.session.marks.history.undo()
    project.setCrs(hands.session.raster.crs())


def test_it_outlives_removed_layers(hands, reopened):
    project.removeMapLayer(hands.session.marks.layer("Marks"))
    hands.settle()
    assert hands.panel.overlay.preview is None
    hands.use_layer("GPS points")
    start_mapping(hands)
    project.removeMapLayer(hands.session.raster)
    hands.settle()
    assert hands.session.workspace is None
    assert layers_named("Example scene") == []


def test_it_unloads_in_mid_run_and_marks_come_back_without_it(hands, reopened):
    hands.click(rings(hands)[0])
    hands.panel.finish.run.click()
    wait(0.2)
    assert take_messages() == []
    utils.unloadPlugin("bagsight")
    wait(0.5)
    assert iface.mainWindow().findChildren(QDockWidget, "Bagsight") == []
    assert QgsApplication.taskManager().countActiveTasks() == 0
    iface.mapCanvas().zoomIn()
    project.read("job.qgz")
    assert utils.loadPlugin("bagsight")
    assert utils.startPlugin("bagsight")
    assert layers_named("Marks (Example scene)")[0].featureCount() == 7
