"""What the checks of the panel share: ways to read it, and the fixtures that open it."""

from pathlib import Path

import pytest
from bagsight.tools.window.hands import Hands
from qgis.core import QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QScrollArea
from qgis.utils import iface

CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
MARK_PAGE, REVIEW_PAGE, FINISH_PAGE = range(3)
project = QgsProject.instance()


def marks(hands):
    return [[one.name, one.review, round(one.outline.area())] for one in hands.session.marks.all()]


def rings(hands):
    return [[x, y] for x, y, _ in hands.panel.overlay.rings]


def answer(hands):
    hands.settle()
    return hands.panel.answer.headline.text()


def notes(hands):
    hands.settle()
    return hands.panel.notes.toPlainText()


def drawn(hands):
    """The names of the layers on the map, from the top down."""
    hands.settle()
    return [layer.name() for layer in hands.canvas.layers()]


def finish(hands):
    """Write the results, and return their folder."""
    hands.settle()
    hands.turn_to(FINISH_PAGE)
    hands.press(hands.panel.finish.run)
    hands.settle()
    return newest_results()


def newest_results():
    return max(Path().glob("bagsight-*"), key=lambda one: int(one.name.split("-")[1]))


def take_messages():
    texts = [item.text() for item in iface.messageBar().items()]
    iface.messageBar().clearWidgets()
    return texts


def colours_round(hands, point, reach=22):
    image, at = (
        hands.canvas.grab().toImage(),
        hands.on_screen(point) * hands.canvas.devicePixelRatioF(),
    )
    near = range(-reach, reach + 1)
    return {image.pixelColor(at.x() + x, at.y() + y).name() for x in near for y in near}


def assert_it_fits(hands):
    hands.settle()
    assert (iface.mainWindow().width(), iface.mainWindow().height()) == (1366, 728)
    scroll = hands.panel.findChild(QScrollArea)
    assert scroll.verticalScrollBar().maximum() == scroll.horizontalScrollBar().maximum() == 0
    assert hands.panel.width() < 420


@pytest.fixture(autouse=True)
def no_complaint_in_the_bar():
    yield
    assert take_messages() == []


@pytest.fixture(scope="module")
def hands():
    hands = Hands()
    hands.panel.finish.folder.setFilePath(str(Path.cwd()))
    return hands
