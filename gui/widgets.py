"""Small widgets that several of the panel's pages use."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from qgis.core import QgsApplication
from qgis.gui import QgsDoubleSpinBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QInputDialog,
    QMenu,
    QSizePolicy,
    QToolButton,
    QWidget,
)

Box = TypeVar("Box", bound=QComboBox)


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def error_box() -> QgsDoubleSpinBox:
    box = QgsDoubleSpinBox()
    box.setRange(0, 10_000)
    box.setDecimals(1)
    box.setSuffix(" m")
    box.setClearValue(0, "none")
    box.setToolTip("How far from a point its target may be. With none, a point is one pixel.")
    return box


def mode_button(title: str, icon: str = "") -> QToolButton:
    """Make a button that stays down. QGIS's dark theme shows that only for a tool button."""
    button = QToolButton(text=title, checkable=True)
    if icon:
        button.setIcon(QgsApplication.getThemeIcon(icon))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return button


def menu_button(title: str, tip: str, fill: Callable[[QMenu], None]) -> QToolButton:
    """Make a button whose menu is filled afresh each time that it opens."""
    button = QToolButton(text=f"{title} ", toolTip=tip)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(button)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    button.setMenu(menu)
    return button


def narrow(box: Box) -> Box:
    """Keep the long names in a drop-down from widening the panel."""
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box


def in_menu(text: str) -> str:
    """Keep a user's text as it is, where Qt would take an ampersand for a key."""
    return text.replace("&", "&&")


def ask_for_file(
    parent: QWidget, title: str, kinds: str, done: Callable[[str], None], start: str = ""
) -> QFileDialog:
    """Ask for a file that exists. The caller may turn the dialog to another use, and opens it."""
    dialog = QFileDialog(parent, title, start, kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.fileSelected.connect(done)
    return dialog


def ask_for_name(parent: QWidget, old: str, done: Callable[[str], None]) -> None:
    dialog = QInputDialog(parent, windowTitle="Rename")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setLabelText("New name")
    dialog.setTextValue(old)
    dialog.textValueSelected.connect(lambda text: done(" ".join(text.split()) or old))
    dialog.open()
