"""Keys that work anywhere in the window but where text is typed, even if QGIS uses them too."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from qgis.core import QgsApplication
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtGui import QKeyEvent, QKeySequence
from qgis.PyQt.QtWidgets import QApplication, QComboBox, QWidget

Actions = Mapping[str, Callable[[], None]]  # by key
HELD = "H"
TAKES_TEXT = (
    "QLineEdit",
    "QTextEdit",
    "QPlainTextEdit",
    "QAbstractSpinBox",
    "QsciScintillaBase",
    "QTableView",
)


class Keys(QObject):
    """Listens to whichever widget has the focus, while a panel shows."""

    held = pyqtSignal(bool)  # whether the `HELD` key is down

    def __init__(self, panel: QWidget, window: QWidget) -> None:
        super().__init__(panel)
        self._panel, self._window = panel, window
        self._sources: list[Callable[[], Actions]] = []
        QgsApplication.instance().focusChanged.connect(self._follow)
        self._follow(None, QApplication.focusWidget())
        window.installEventFilter(self)

    def offer(self, source: Callable[[], Actions]) -> None:
        """Ask this function, at each key, what the keys do just then."""
        self._sources.append(source)

    def _follow(self, old: QWidget | None, new: QWidget | None) -> None:
        if old is not None and old is not self._window and not sip.isdeleted(old):
            old.removeEventFilter(self)
        if new is not None:
            new.installEventFilter(self)
        self.held.emit(False)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        kinds = QEvent.Type
        if not isinstance(event, QKeyEvent):
            return False
        if not (self._panel.isVisible() and self._is_ours(QApplication.focusWidget())):
            return False
        key = _name_of(event)
        actions = {name: act for source in self._sources for name, act in source().items()}
        if key != HELD and key not in actions:
            return False
        event.accept()
        if event.isAutoRepeat() or event.type() == kinds.ShortcutOverride:
            return True
        if key == HELD:
            self.held.emit(event.type() == kinds.KeyPress)
        elif event.type() == kinds.KeyPress:
            actions[key]()
        return True

    def _is_ours(self, widget: QWidget | None) -> bool:
        if widget is None:
            return True
        if widget.window() not in (self._window, self._panel.window()):
            return False
        if isinstance(widget, QComboBox):
            return not widget.isEditable()
        return not any(map(widget.inherits, TAKES_TEXT))


def _name_of(event: QKeyEvent) -> str:
    """Some keyboards need Shift for a digit, so a digit goes by its text."""
    if event.text().isdigit() and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
        return str(event.text())
    modifiers = event.modifiers()
    return str(QKeySequence(event.key() | int(getattr(modifiers, "value", modifiers))).toString())
