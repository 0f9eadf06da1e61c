"""The tutorial's steps, inside QGIS. Each picture is saved in the working folder."""

import shutil
from pathlib import Path

from qgis import processing
from qgis.core import QgsMapLayer, QgsProcessingModelAlgorithm, QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar
from qgis.utils import iface

from ...core.solvers.farm import KINDS, make_farm
from .driving import click_run, layers_named, open_dialog, wait
from .hands import Hands

MODEL = Path(__file__).resolve().parents[2] / "docs/learn-map-extract-score.model3"
CHECKED = 60  # points of the sample


def take_pictures() -> None:
    window = iface.mainWindow()
    for bar in window.findChildren(QToolBar):
        if bar.parent() is window and bar.objectName() not in ("mFileToolBar", "mMapNavToolBar"):
            bar.hide()

    _picture_panel()
    window.setGeometry(0, 0, 1080, 740)
    example = open_dialog("examplescene")
    click_run(example)
    example.close()
    scene, points = layers_named("Example scene")[0], layers_named("GPS points")[0]
    dialog = open_dialog("findtargets", INPUT=scene, BAGS=points)
    dialog.resize(960, 930)
    wait(1)
    dialog.grab().save("dialog.png")
    shutil.copy(click_run(dialog)["REPORT"], "report.html")
    dialog.close()
    for dock in window.findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")
    window.resizeDocks([window.findChild(QDockWidget, "Layers")], [360], Qt.Orientation.Horizontal)
    wait(1)

    tree = QgsProject.instance().layerTreeRoot()
    for name in ("GPS points", "True targets"):
        tree.findLayer(layers_named(name)[0]).setItemVisibilityChecked(False)
    tree.findLayer(scene).setExpanded(False)
    _picture_window(scene, "result.png")
    _picture_cover()
    _picture_model()


def _picture_panel() -> None:
    hands = Hands()
    iface.mainWindow().resize(1240, 728)
    hands.press(hands.panel.example)
    hands.settle()
    hands.canvas.zoomToFullExtent()
    for point in layers_named("GPS points")[0].getFeatures():
        hands.click([*point.geometry().asPoint()])
    hands.settle()
    hands.move(hands.panel.overlay.rings[0][:2])
    hands.picture("panel")
    hands.turn_to(1)
    hands.settle()
    hands.key("y")
    hands.click_chip(0)
    hands.click_chip(2, Qt.KeyboardModifier.ShiftModifier)
    hands.picture("review")
    _picture_classes(hands)
    hands.panel.close()
    QgsProject.instance().removeAllMapLayers()


def _picture_classes(hands: Hands) -> None:
    """Lasso the example's own rough polygons, and answer the sample by the farm's true cover."""
    project = QgsProject.instance()
    for name in ("Marks (Example scene)", "Verdicts (Example scene)", "GPS points"):
        project.removeMapLayer(layers_named(name)[0])
    hands.press(hands.panel.cover)
    hands.canvas.zoomToFullExtent()
    outputs = dict.fromkeys(("OUTPUT", "OUTPUT_COVER"), "TEMPORARY_OUTPUT")
    polygons = [*processing.run("bagsight:examplescene", outputs)["OUTPUT_COVER"].getFeatures()]
    for name in ("wood", "field", "water", "road"):
        hands.name_class(name)
        for one in [one for one in polygons if one["class"] == name][:4]:
            hands.lasso([[point.x(), point.y()] for point in one.geometry().vertices()])
            hands.settle()
    hands.picture("classes")
    hands.panel.finish.folder.setFilePath(str(Path.cwd()))
    hands.turn_to(2)
    hands.press(hands.panel.finish.run)
    hands.settle()
    hands.follow(hands.panel.finish.outcome, "Check a sample")
    hands.settle()
    review, kinds, farm = hands.panel.review, make_farm(0).kinds, layers_named("Example scene")[0]
    left, top = farm.extent().xMinimum(), farm.extent().yMaximum()
    for _ in range(CHECKED):
        if (entry := review.gallery.current) is not None:
            kind = KINDS[kinds[int(top - entry.y), int(entry.x - left)]]
            hands.press(review.buttons.get(kind, review.buttons["no class"]))
    hands.picture("sample")


def _picture_cover() -> None:
    QgsProject.instance().clear()
    outputs = ("OUTPUT", "OUTPUT_COVER", "OUTPUT_COVER_TRUTH")
    processing.runAndLoadResults(
        "bagsight:examplescene", dict.fromkeys(outputs, "TEMPORARY_OUTPUT")
    )
    scene, labels, truth = (
        layers_named(n)[0] for n in ("Example scene", "Cover labels", "Cover truth")
    )
    dialog = open_dialog("classify", INPUT=scene, BAGS=labels, LABEL_FIELD="class", TRUTH=truth)
    click_run(dialog)
    dialog.close()
    tree = QgsProject.instance().layerTreeRoot()
    tree.findLayer(truth).setItemVisibilityChecked(False)
    for layer in (scene, truth):
        tree.findLayer(layer).setExpanded(False)
    for dock in iface.mainWindow().findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")
    _picture_window(scene, "cover.png")


def _picture_window(scene: QgsMapLayer, name: str) -> None:
    wait(0.5)
    iface.mapCanvas().setExtent(scene.extent().buffered(4))
    iface.mapCanvas().refresh()
    iface.messageBar().clearWidgets()
    wait(2)
    iface.mainWindow().grab().save(name)


def _picture_model() -> None:
    from processing.modeler.ModelerDialog import ModelerDialog

    model = QgsProcessingModelAlgorithm()
    model.fromFile(str(MODEL))
    designer = ModelerDialog.create(model)
    designer.show()
    designer.resize(1280, 690)
    wait(1)
    designer.view().centerOn(480, 290)
    wait(1)
    designer.grab().save("model.png")
