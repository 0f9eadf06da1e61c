"""A user's hands on the panel: real mouse and key events, inside the window."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsCoordinateTransform, QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from qgis.PyQt.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QApplication,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QToolButton,
    QWidget,
)
from qgis.utils import iface, plugins

from ...gui.layer_dialog import LayerDialog
from ...gui.notes import Notes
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
        workers = self.session, self.panel.opener, self.panel.finish
        deadline = time.monotonic() + seconds
        wait(0.03)
        while any(one.is_busy for one in workers) or self.canvas.isDrawing():
            if time.monotonic() > deadline:
                raise TimeoutError("The panel is still busy.")
            wait(0.03)

    def press(self, button: QWidget) -> None:
        QTest.mouseClick(button, LEFT)

    def pick(self, button: QToolButton, words: str) -> None:
        """Open a button's menu, and click the first entry that has some words."""
        menu = button.menu()
        menu.popup(button.mapToGlobal(button.rect().bottomLeft()))
        action = next(one for one in menu.actions() if words in one.text())
        QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(action).center())

    def choose(self, box: QComboBox, words: str) -> None:
        """Open a drop-down, and choose the first entry that has some words."""
        row = box.findText(words, Qt.MatchFlag.MatchContains)
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(row, 0))
        QTest.keyClick(box.view(), Qt.Key.Key_Return)

    def follow(self, notes: Notes, words: str) -> None:
        """Click the link that has some words."""
        cursor = notes.document().find(words)
        if cursor.isNull():
            raise ValueError(f"There is no '{words}' in: {notes.toPlainText()}")
        cursor.setPosition(cursor.selectionStart() + 1)
        notes.setTextCursor(cursor)
        QTest.mouseClick(notes.viewport(), LEFT, PLAIN, notes.cursorRect(cursor).center())

    def give_file(self, path: str | Path) -> None:
        """In the dialog that has just opened, go to a file's folder and type its name."""
        dialog = [one for one in self.panel.findChildren(QFileDialog) if one.isVisible()][-1]
        name = dialog.findChild(QLineEdit, "fileNameEdit")
        dialog.setDirectory(str(Path(path).absolute().parent))
        name.setText(Path(path).name)
        QTest.keyClick(name, Qt.Key.Key_Return)

    def drop(self, path: str | Path) -> None:
        """Drop a file on the panel."""
        data, at = QMimeData(), self.panel.rect().center()
        data.setUrls([QUrl.fromLocalFile(str(Path(path).absolute()))])
        copy = Qt.DropAction.CopyAction
        QApplication.sendEvent(self.panel, QDragEnterEvent(at, copy, data, LEFT, PLAIN))
        QApplication.sendEvent(self.panel, QDropEvent(QPointF(at), copy, data, LEFT, PLAIN))

    def name_class(self, name: str) -> None:
        self.press(self.panel.marking.name)
        QTest.keyClicks(self.panel.marking.name, f"{name}\r")

    def click_chip(self, row: int, modifier: Qt.KeyboardModifier = PLAIN) -> None:
        gallery = self.panel.review.gallery
        middle = gallery.visualItemRect(gallery.item(row)).center()
        QTest.mouseClick(gallery.viewport(), LEFT, modifier, middle)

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
        self.pick(self.panel.marking.start_from, "A layer")
        dialog = self.panel.findChildren(LayerDialog)[-1]
        dialog.layer.setLayer(QgsProject.instance().mapLayersByName(name)[0])
        dialog.field.setField(field)
        QTest.keyClick(dialog, Qt.Key.Key_Return)
        self.settle()

    def picture(self, name: str) -> None:
        self.settle()
        wait(0.5)
        iface.mainWindow().grab().save(f"{name}.png")
