"""Run inside the QGIS window by `test_panel.py`: uses the panel, and notes what it showed."""

import json
import sys
from pathlib import Path

import numpy as np
from bagsight.tools.window.driving import layers_named, wait, when_ready
from qgis import utils
from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QScrollArea
from qgis.utils import iface

seen, project = {}, QgsProject.instance()
CTRL = Qt.KeyboardModifier.ControlModifier


def marks(hands):
    return [[one.name, one.review, round(one.outline.area())] for one in hands.session.marks.all()]


def rings(hands):
    overlay, grid = hands.panel.overlay, hands.session.workspace.scene.grid
    return [
        grid.to_map(overlay.preview.on_grid(np.array(one[:2]))).tolist() for one in overlay.rings
    ]


def messages():
    texts = [item.text() for item in iface.messageBar().items()]
    iface.messageBar().clearWidgets()
    return texts


def colours_round(hands, point):
    image, at = hands.canvas.grab().toImage(), hands.on_screen(point)
    near = range(-22, 23)
    return sorted({image.pixelColor(at.x() + x, at.y() + y).name() for x in near for y in near})


def gestures(hands, x, y):
    page = hands.panel.marking
    page.error.setValue(0)
    hands.click((x + 20.5, y + 20.5))
    page.error.setValue(3)
    hands.move((x + 40.5, y + 20.5))
    seen["circle"] = page.tool.band.asGeometry().area()
    QTest.keyClick(page.name, "a", CTRL)
    QTest.keyClicks(page.name, "car\r")
    hands.click((x + 40.5, y + 20.5))
    hands.press(page.not_here)
    hands.click((x + 60.5, y + 20.5))
    hands.lasso([(x + 80, y + 20), (x + 90, y + 20), (x + 90, y + 30), (x + 80, y + 30)])
    hands.settle()
    seen["gestures"], seen["classes"] = marks(hands), [*hands.session.lesson.detectors]
    hands.click((x + 85, y + 25), Qt.MouseButton.RightButton)
    seen["erased"] = marks(hands)
    hands.key("z", CTRL)
    seen["undone"] = marks(hands)
    for _ in range(4):
        hands.key("z", CTRL)
    hands.click((x - 30, y + 20))
    hands.settle()
    seen["emptied"] = [marks(hands), hands.panel.overlay.preview, messages()]
    QTest.keyClick(page.name, "a", CTRL)
    QTest.keyClicks(page.name, "no\r")
    seen["refused"] = [page.name.currentText(), messages()]


def lossy_layer(hands, x, y):
    rows = [f"near,0,{x + 9},{y + 9}", f"far,0,{x - 99},{y}", f"blank,,{x + 19},{y + 9}"]
    Path("plots.csv").write_text("\n".join(["name,label,x,y", *rows]))
    layer = project.addMapLayer(QgsVectorLayer(str(Path("plots.csv").absolute()), "Plots"))
    hands.use_layer("Plots")
    seen["lossy layer"] = [marks(hands), messages()]
    hands.session.marks.history.undo()
    project.removeMapLayer(layer)


def see(hands):
    panel, points = hands.panel, layers_named("GPS points")[0]
    hands.use_layer("GPS points")
    seen["rings"], seen["status"] = rings(hands), panel.status.text()
    places = [[*one.geometry().asPoint()] for one in points.getFeatures()]
    seen["flagged"] = ["#ff3b30" in colours_round(hands, place) for place in places]
    QTest.keyClick(panel.slider, Qt.Key.Key_Home)
    seen["hidden"] = rings(hands)
    panel.slider.setValue(50)

    bands = hands.session.workspace.scene.bands
    hands.move(seen["rings"][0])
    hands.settle()
    lines = zip(bands.wavelengths, panel.plot.found.target.values)
    Path("library.csv").write_text("nm,tarp\n" + "\n".join(f"{nm},{v}" for nm, v in lines))
    panel.library.setFilePath(str(Path("library.csv").absolute()))
    hands.settle()
    hands.move(seen["rings"][1])
    hands.settle()
    seen["plot"] = [panel.plot.found.score, panel.plot.found.match.name]
    panel.library.setFilePath("")
    scroll = panel.findChild(QScrollArea)
    seen["scrolls"] = [scroll.verticalScrollBar().maximum(), scroll.horizontalScrollBar().maximum()]
    seen["window"] = [iface.mainWindow().width(), iface.mainWindow().height()]


def review(hands):
    page, seen["review"] = hands.panel.review, []
    hands.turn_to(1)
    hands.settle()
    first = hands.session.lesson
    for key in "ysnbb":
        seen["review"].append([page.current.x, page.current.y, *hands.canvas.center()])
        hands.key(key)
        hands.canvas.setFocus()
    seen["review"].append([page.current.x, page.current.y, *hands.canvas.center()])
    hands.settle()
    seen["verdicts"] = [one[1] for one in marks(hands) if one[1]]
    seen["snapping"], seen["chip"] = project.snappingConfig().enabled(), page.has_chip
    seen["bags"] = [len(one.placed.positive) for one in (first, hands.session.lesson)]
    best = [one.x for one in page.waiting()]
    QTest.keyClick(page.order, Qt.Key.Key_Down)
    seen["orders"] = [best, [one.x for one in page.waiting()]]


def finish(hands):
    page = hands.panel.finish
    hands.turn_to(2)
    page.folder.setFilePath(str(Path.cwd()))
    hands.press(page.run)
    hands.settle()
    hands.press(page.copy)
    seen["command"] = QApplication.clipboard().text()
    seen["layers"] = sorted(layer.name() for layer in project.mapLayers().values())


def reopen(hands):
    seen["saved"] = marks(hands)
    project.write("job.qgz")
    hands.turn_to(2)
    hands.press(hands.panel.finish.run)
    project.clear()
    hands.settle()
    seen["closed"] = [len(project.mapLayers()), hands.panel.example.isVisible()]
    project.read("job.qgz")
    hands.settle()
    seen["restored"] = marks(hands)
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    iface.actionZoomFullExtent().trigger()
    hands.settle()
    hands.panel.marking.error.setValue(0)
    hands.click(place := rings(hands)[-1])
    seen["in degrees"] = [place, [*hands.session.marks.all()[-2].outline.centroid().asPoint()]]
    project.setCrs(hands.session.raster.crs())


def released_project(hands):
    project.read("panel-v1.qgz")
    hands.settle()
    seen["released"] = []
    for one in hands.session.marks.all():
        figures = np.round([one.outline.area(), *one.outline.centroid().asPoint()], 3)
        seen["released"].append([one.role, one.name, one.review, *figures])
    seen["released classes"] = [*hands.session.lesson.detectors]
    # A QGIS that is older than the sample's says so itself.
    seen["released complaints"] = [one for one in messages() if "newer version of QGIS" not in one]
    project.read("job.qgz")
    hands.settle()


def mishaps(hands):
    project.removeMapLayer(hands.session.marks.layer("Marks"))
    hands.settle()
    seen["without marks"] = hands.panel.overlay.preview
    hands.use_layer("GPS points")
    hands.turn_to(2)
    hands.press(hands.panel.finish.run)
    project.removeMapLayer(hands.session.raster)
    hands.settle()
    seen["without raster"] = [hands.session.workspace, len(layers_named("Example scene"))]
    project.read("job.qgz")
    hands.settle()
    hands.click(rings(hands)[0])
    hands.panel.finish.run.click()
    wait(0.2)
    seen["complaints"] = messages()
    utils.unloadPlugin("bagsight")
    wait(0.5)
    docks = iface.mainWindow().findChildren(QDockWidget, "Bagsight")
    seen["unloaded"] = [len(docks), QgsApplication.taskManager().countActiveTasks()]
    iface.mapCanvas().zoomIn()
    project.read("job.qgz")
    assert utils.loadPlugin("bagsight")
    assert utils.startPlugin("bagsight")
    seen["without panel"] = layers_named("Marks (Example scene)")[0].featureCount()


def steps():
    seen["at start"] = [name for name in ("bagsight.gui.panel", "rasterio") if name in sys.modules]
    from bagsight.tools.window.hands import Hands

    hands = Hands()
    hands.press(hands.panel.example)
    hands.settle()
    extent = hands.session.raster.extent()
    gestures(hands, extent.xMinimum(), extent.yMinimum())
    lossy_layer(hands, extent.xMinimum(), extent.yMinimum())
    for step in (see, review, finish, reopen, released_project, mishaps):
        step(hands)
    Path("seen.json").write_text(json.dumps(seen))


when_ready(steps)
