"""The undo history of marks, verdicts and answers."""

from collections.abc import Callable

from qgis.PyQt.QtCore import QT_VERSION

IS_QT6 = QT_VERSION >= 0x060000
if IS_QT6:
    from qgis.PyQt.QtGui import QUndoCommand, QUndoStack
else:
    from qgis.PyQt.QtWidgets import QUndoCommand, QUndoStack


class _Change(QUndoCommand):
    def __init__(self, make: Callable[[], None], unmake: Callable[[], None]) -> None:
        super().__init__()
        self._make, self._unmake = make, unmake

    def redo(self) -> None:
        self._make()

    def undo(self) -> None:
        self._unmake()


class History(QUndoStack):
    def do(self, make: Callable[[], None], unmake: Callable[[], None]) -> None:
        """Make a change now, and keep the way to take it back."""
        self.push(_Change(make, unmake))
