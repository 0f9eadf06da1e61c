"""Keys that work in the panel and on the map, even where QGIS has a shortcut of its own."""

from collections.abc import Callable, Mapping

from qgis.PyQt.QtCore import QEvent, QObject
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QAbstractButton, QWidget


class Keys(QObject):
    """Presses buttons by their keys, while the buttons show and `is_active` says so."""

    def __init__(
        self,
        parent: QWidget,
        buttons: Mapping[str, QAbstractButton],
        is_active: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__(parent)
        self._buttons, self._is_active = buttons, is_active

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        modifiers = event.modifiers()
        keys = QKeySequence(event.key() | int(getattr(modifiers, "value", modifiers))).toString()
        button = self._buttons.get(keys)
        if button is None or not button.isVisible() or not self._is_active():
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            button.click()
        return True
