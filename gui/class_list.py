"""The classes that are marked, with their colours, their number keys and any hectares."""

from __future__ import annotations

from functools import partial

from qgis.PyQt.QtCore import QPoint, QSize, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import QHeaderView, QMenu, QTreeWidget, QTreeWidgetItem

from ..core import log
from ..core.data.model import TARGET
from ..core.data.sources import MAX_CLASSES
from ..core.data.style import NO_CLASS
from ..core.errors import BagsightError
from ..core.io.labels.classes import check_class_name
from ..core.io.labels.words import spelling
from .keys import Actions
from .session import Session
from .widgets import ask_for_name

KEY, NAME, MARKS, HECTARES, RIGHT = range(5)  # the columns
KEYS = "123456789"


class ClassList(QTreeWidget):
    """One class is `current`, and gets the next mark. It is "" while there is no class."""

    chosen = pyqtSignal()  # by the user
    changed = pyqtSignal()  # the current class, by any means

    def __init__(self, session: Session) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        self._session = session
        self.names: list[str] = []
        self.current = ""
        self._of_cover = False
        self.setHeaderLabels(["Key", "Class", "Marks", "Hectares", "Right"])
        self.headerItem().setToolTip(RIGHT, "How much of the class should be found")
        self.header().setStretchLastSection(False)
        self.header().setMinimumSectionSize(1)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.setIconSize(QSize(12, 12))
        self.setMinimumHeight(4 * self.fontMetrics().height())
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)
        self.currentItemChanged.connect(self._picked)
        self.itemClicked.connect(self._picked)
        self.itemDoubleClicked.connect(self._ask_to_rename)
        session.opened.connect(self._start)
        session.marks.changed.connect(self._fill)
        session.summed.connect(self._fill)

    def sizeHint(self) -> QSize:
        return QSize(200, 7 * self.fontMetrics().height())

    def keys(self) -> Actions:
        return {key: partial(self.choose, name) for key, name in zip(KEYS, self.names)}

    def choose(self, name: str) -> None:
        """Make a class the current one, and list it if it is new."""
        if name := self._accepted(name):
            if name not in self.names:
                self.names = [*self._without_unused_default(), name]
            self.current = name
            self._fill()
            self.chosen.emit()

    def _accepted(self, name: str) -> str:
        """Return a name as the list spells it, or "" if no class can have it."""
        try:
            check_class_name(name)
            known = {spelling(one): one for one in self.names}
            if len(known) >= MAX_CLASSES and spelling(name) not in known:
                raise BagsightError(f"A model holds at most {MAX_CLASSES} classes.")
        except BagsightError as error:
            self._session.failed.emit(str(error))
            return ""
        return known.get(spelling(name), name)

    def _without_unused_default(self) -> list[str]:
        marked = self._session.marks.counts()
        return [one for one in self.names if one != TARGET or one in marked]

    def _start(self) -> None:
        """Begin with this raster's own classes, and go on with that of its newest mark."""
        marks = self._session.marks
        self.names = []
        own = [one.name for one in marks.all() if one.is_positive and not one.review]
        self.current = own[-1] if own else ""
        self._fill()

    def _fill(self) -> None:
        session, counts = self._session, self._session.marks.counts()
        of_cover, learned = session.marks.setup.of_cover, session.lesson and session.lesson.names
        if of_cover != self._of_cover:
            self.names, self._of_cover = [], of_cover
        known = [*dict.fromkeys([*counts, *(learned or () if session.marks.setup.model else ())])]
        listed = self._without_unused_default() if known else self.names
        self.names = [*dict.fromkeys([*listed, *known])] or ([] if of_cover else [TARGET])
        if self.current not in self.names:
            self.current = self.names[0] if self.names else ""
        colours, scrolled = session.marks.colours(known), self.verticalScrollBar().value()
        self.blockSignals(True)
        self.clear()
        for at, name in enumerate(self.names):
            item = self._add_row([KEYS[at : at + 1], name, str(counts[name]), *self._figures(name)])
            item.setIcon(NAME, _swatch(colours.get(name, "transparent")))
            if name == self.current:
                self.setCurrentItem(item)
        if of_cover and session.coverage is not None:
            row = self._add_row(["", NO_CLASS, "", self._hectares(session.coverage.unclassed)])
            row.setFlags(Qt.ItemFlag.ItemIsEnabled)
        self.blockSignals(False)
        self.verticalScrollBar().setValue(scrolled)
        for column in (HECTARES, RIGHT):
            self.setColumnHidden(column, not of_cover)
        self.changed.emit()

    def _add_row(self, texts: list[str]) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self, texts)
        for column in (MARKS, HECTARES, RIGHT):
            item.setTextAlignment(
                column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            )
        return item

    def _figures(self, name: str) -> list[str]:
        coverage, outlook = self._session.coverage, self._session.outlook
        hectares = coverage.hectares.get(name) if coverage else None
        expected = outlook.classes.get(name) if outlook else None
        return [
            "" if hectares is None else self._hectares(hectares),
            "" if expected is None else f"{expected.accuracy:.0%}",
        ]

    def _hectares(self, hectares: float) -> str:
        is_rough = self._session.is_stale
        return f"≈ {log.figure(hectares, 2)}" if is_rough else log.figure(hectares, 3)

    def _picked(self, item: QTreeWidgetItem | None) -> None:
        if item is not None and item.text(NAME) in self.names:
            self.current = item.text(NAME)
            self.changed.emit()
            self.chosen.emit()
        else:  # the row of no class, which would leave none chosen
            QTimer.singleShot(0, self._fill)

    def _show_menu(self, at: QPoint) -> None:
        if (item := self.itemAt(at)) is not None and (name := item.text(NAME)) in self.names:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            rename = partial(self.rename, name)
            menu.addAction("Rename…", partial(ask_for_name, self, name, rename))
            menu.addAction("Remove, with its marks", partial(self.remove, name))
            menu.popup(self.viewport().mapToGlobal(at))

    def _ask_to_rename(self, item: QTreeWidgetItem) -> None:
        if (name := item.text(NAME)) in self.names:
            ask_for_name(self, name, partial(self.rename, name))

    def rename(self, old: str, new: str) -> None:
        """Give a class's marks another name. That of another class merges the two."""
        if new == old or not (known := self._accepted(new)):
            return
        new, marks = new if known == old else known, self._session.marks
        renamed = [*dict.fromkeys(new if one == old else one for one in self.names)]
        restore = partial(self._list, [*self.names], self.current)
        marks.history.beginMacro("")
        marks.history.do(lambda: None, restore)
        marks.rename(old, new)
        marks.history.do(partial(self._list, renamed, new), lambda: None)
        marks.history.endMacro()

    def _list(self, names: list[str], current: str) -> None:
        self.names, self.current = [*names], current
        self._fill()

    def remove(self, name: str) -> None:
        marks = self._session.marks
        # A rejection holds whatever the model took the place for.
        marks.edit(removed=[one for one in marks.all() if one.name == name and one.is_positive])
        if name in marks.counts():
            self._session.failed.emit(f"'{name}' stays, since carried marks of it teach too.")
        else:
            self.names.remove(name)
        self._fill()


def _swatch(colour: str) -> QIcon:
    picture = QPixmap(12, 12)
    picture.fill(QColor(colour))
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)  # or Qt tints it
    return icon
