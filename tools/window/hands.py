"""A user's hands on the panel: real mouse and key events, inside the window."""

import time
from collections.abc import Sequence

from qgis.core import QgsCoordinateTransform, QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QWidget
from qgis.utils import iface, plugins

from ...gui.mark_page import LayerDialog
from ...gui.panel import Panel
from .driving import wait

LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier
Point = Sequence[float]  # in the raster's CRS


class Hands:
    """Opens the panel in a window of a small laptop's size."""

    def __init__(self) -> None:
        iface.mainWindow().findChild(QWidget, "Browser").hide()
        iface.statusBarIface().setMinimumWidth(1)  # or wide fonts keep the window larger
        wait(0.1)
        iface.mainWindow().setGeometry(0, 0, 1366, 728)  # less a task bar
        iface.mainWindow().activateWindow()
        plugins["bagsight"].action.trigger()
        self.panel: Panel = plugins["bagsight"].panel
        self.session, self.canvas = self.panel.session, iface.mapCanvas()
        wait(0.2)

    def settle(self, seconds: float = 120) -> None:
        """Wait until the panel has nothing left to do."""
        workers = self.session, self.panel.opener, self.panel.finish.runner
        deadline = time.monotonic() + seconds
        wait(0.03)
        while any(one.is_busy for one in workers) or self.canvas.isDrawing():
            if time.monotonic() > deadline:
                raise TimeoutError("The panel is still busy.")
            wait(0.03)

    def press(self, button: QWidget) -> None:
        QTest.mouseClick(button, LEFT)

    def turn_to(self, page: int) -> None:
        bar = self.panel.tabs.tabBar()
        QTest.mouseClick(bar, LEFT, PLAIN, bar.tabRect(page).center())

    def key(self, key: str, modifier: Qt.KeyboardModifier = PLAIN) -> None:
        QTest.keyClick(QApplication.focusWidget() or self.canvas, key, modifier)

    def on_screen(self, point: Point) -> QPoint:
        own, shown = self.session.raster, self.canvas.mapSettings().destinationCrs()
        transform = QgsCoordinateTransform(own and own.crs(), shown, QgsProject.instance())
        at = self.canvas.getCoordinateTransform().transform(transform.transform(QgsPointXY(*point)))
        return QPoint(round(at.x()), round(at.y()))

    def move(self, point: Point, held: Qt.MouseButton = NONE) -> None:
        event = QMouseEvent(
            QEvent.Type.MouseMove, QPointF(self.on_screen(point)), NONE, held, PLAIN
        )
        QApplication.sendEvent(self.canvas.viewport(), event)

    def click(self, point: Point, button: Qt.MouseButton = LEFT) -> None:
        self.move(point)
        QTest.mouseClick(self.canvas.viewport(), button, PLAIN, self.on_screen(point))

    def lasso(self, points: Sequence[Point]) -> None:
        QTest.mousePress(self.canvas.viewport(), LEFT, PLAIN, self.on_screen(points[0]))
        for point in points[1:]:
            self.move(point, LEFT)
        QTest.mouseRelease(self.canvas.viewport(), LEFT, PLAIN, self.on_screen(points[-1]))

    def use_layer(self, name: str, field: str = "") -> None:
        self.press(self.panel.marking.use_layer)
        dialog = self.panel.findChildren(LayerDialog)[-1]
        dialog.layer.setLayer(QgsProject.instance().mapLayersByName(name)[0])
        dialog.field.setField(field)
        QTest.keyClick(dialog, Qt.Key.Key_Return)
        self.settle()

    def picture(self, name: str) -> None:
        self.settle()
        wait(0.5)
        iface.mainWindow().grab().save(f"{name}.png")
