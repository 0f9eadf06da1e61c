"""The tutorial's steps, inside QGIS. Each picture is saved in the working folder."""

import shutil
from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm, QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar
from qgis.utils import iface

from .driving import click_run, layers_named, open_dialog, wait

MODEL = Path(__file__).resolve().parents[2] / "docs/learn-map-extract-score.model3"


def take_pictures() -> None:
    window = iface.mainWindow()
    window.setGeometry(0, 0, 1080, 740)
    for bar in window.findChildren(QToolBar):
        if bar.parent() is window and bar.objectName() not in ("mFileToolBar", "mMapNavToolBar"):
            bar.hide()

    example = open_dialog("examplescene")
    click_run(example)
    example.close()
    scene, points = layers_named("Example scene")[0], layers_named("GPS points")[0]
    dialog = open_dialog("findtargets", INPUT=scene, BAGS=points)
    dialog.resize(960, 812)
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
    iface.mapCanvas().setExtent(scene.extent().buffered(4))
    iface.mapCanvas().refresh()
    iface.messageBar().clearWidgets()
    wait(2)
    window.grab().save("result.png")
    _picture_model()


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
