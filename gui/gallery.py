"""A grid of close-ups, of which several can be chosen at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

from qgis.core import Qgis, QgsRectangle
from qgis.PyQt.QtCore import QItemSelectionModel, QModelIndex, QRectF, QSize, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPainterPath, QPalette, QPen, QTransform
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QListView,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ..core.data import style
from .display import Chips
from .queues import Entry
from .session import Session

SIDE, GAP = 76, 2  # the least side of a chip and the margin round it, in pixels of the screen
LEAST_REACH, ROOM = 10, 1.2  # pixels of the raster round a chip's middle, or so many of its widths
CUT_OFF = 0.25  # of a chip and its caption, which may be out of view
Place = tuple[float, float]


class Gallery(QListWidget):
    """Reads only the chips that are in view or just below it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._lane = session, session.lane()
        self.entries: list[Entry] = []
        self.chips: dict[Place, QImage] = {}
        self.shows_outlines, self.placeholder = True, ""
        self._extents: dict[Place, QgsRectangle] = {}
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setItemDelegate(_Painter(self))
        self.setMinimumHeight(SIDE + 2 * self.fontMetrics().height())
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._read_chips)
        self.verticalScrollBar().valueChanged.connect(self._want_chips)
        session.opened.connect(self._follow_raster)

    @property
    def chosen(self) -> list[Entry]:
        return [self.entries[row] for row in sorted(one.row() for one in self.selectedIndexes())]

    @property
    def current(self) -> Entry | None:
        return self.entries[self.currentRow()] if self.currentRow() >= 0 else None

    @property
    def rows_in_view(self) -> range:
        """Those of which nearly all shows."""
        cell, view = self.gridSize(), self.viewport()
        if not self.count() or not cell.isValid():
            return range(0)
        across, top = max(view.width() // cell.width(), 1), -self.visualItemRect(self.item(0)).top()
        first = math.ceil(top / cell.height() - CUT_OFF) * across
        end = math.floor((top + view.height()) / cell.height() + CUT_OFF) * across
        return range(first, min(max(end, first + across), self.count()))

    def sizeHint(self) -> QSize:
        return QSize(3 * SIDE, 2 * (SIDE + 2 * self.fontMetrics().height()))

    def selectAll(self) -> None:
        """Choose those in view, since nobody can judge the others."""
        self.clearSelection()
        for row in self.rows_in_view:
            self.item(row).setSelected(True)

    def show_entries(self, entries: Sequence[Entry], chosen: Sequence[int], current: int) -> None:
        """Show other entries, of which some rows are chosen, without moving the view."""
        scrolled, self.entries = self.verticalScrollBar().value(), [*entries]
        self.blockSignals(True)
        self.clear()
        self.addItems([one.caption for one in entries])
        for row, entry in enumerate(entries):
            self.item(row).setToolTip(entry.tip)
        self.executeDelayedItemsLayout()
        self.setCurrentRow(current, QItemSelectionModel.SelectionFlag.NoUpdate)
        for row in chosen:
            self.item(row).setSelected(True)
        self.verticalScrollBar().setValue(scrolled)
        self.blockSignals(False)
        self._want_chips()

    def show_outlines(self, is_wanted: bool) -> None:
        self.shows_outlines = is_wanted
        self.viewport().update()

    def extent_of(self, entry: Entry) -> QgsRectangle:
        """Return the ground that an entry's chip shows, which is a square of whole pixels."""
        raster, place = self._session.raster, (entry.x, entry.y)
        if place not in self._extents and raster is not None:
            pixel, box = raster.rasterUnitsPerPixelX(), entry.outline.boundingBox()
            reach = max(LEAST_REACH, round(ROOM * max(box.width(), box.height()) / pixel))
            corner = raster.extent().xMinimum(), raster.extent().yMaximum()
            x, y = (
                start + ((at - start) // pixel + 0.5) * pixel
                for at, start in zip(box.center(), corner)
            )
            half = (reach + 0.5) * pixel
            self._extents[place] = QgsRectangle(x - half, y - half, x + half, y + half)
        return self._extents.get(place, QgsRectangle())

    def resizeEvent(self, event: object) -> None:
        """Let the chips fill the width."""
        width = self.viewport().width() - 1
        side = width // max(width // (SIDE + 2 * GAP), 1)
        self.setGridSize(QSize(side, side + self.fontMetrics().height()))
        super().resizeEvent(event)
        self._want_chips()

    def paintEvent(self, event: object) -> None:
        super().paintEvent(event)
        if not self.count():
            painter = QPainter(self.viewport())
            words = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.viewport().rect(), words, self.placeholder)
            painter.end()

    def _follow_raster(self) -> None:
        self._extents = {}
        if (raster := self._session.raster) is not None and self._session.workspace is not None:
            raster.rendererChanged.connect(self._forget_chips)
            raster.styleChanged.connect(self._forget_chips)
        self._forget_chips()

    def _forget_chips(self) -> None:
        self._lane.cancel()
        self.chips = {}
        self._want_chips()

    def _want_chips(self) -> None:
        self._soon.start()

    def _read_chips(self) -> None:
        raster, rows = self._session.raster, self.rows_in_view
        near = self.entries[max(rows.start - len(rows), 0) : rows.stop + 2 * len(rows)]
        wanted = {(one.x, one.y): self.extent_of(one) for one in near}
        wanted = {place: extent for place, extent in wanted.items() if place not in self.chips}
        if wanted and raster is not None and raster.renderer() and self.isVisible():
            chips = Chips(raster)
            self._lane.start(lambda: {at: chips.cut(one) for at, one in wanted.items()}, self._take)

    def _take(self, chips: dict[Place, QImage]) -> None:
        self.chips.update(chips)
        self.viewport().update()


class _Painter(QStyledItemDelegate):
    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self._gallery = gallery

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self._gallery.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        gallery, cell = self._gallery, QRectF(option.rect)
        entry, side = gallery.entries[index.row()], cell.width() - 2 * GAP
        square = QRectF(cell.left() + GAP, cell.top() + GAP, side, side)
        roles, ink = QPalette.ColorRole, QPalette.ColorRole.Text
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(
                cell, option.palette.color(QPalette.ColorGroup.Active, roles.Highlight)
            )
            ink = roles.HighlightedText
        painter.setPen(option.palette.color(QPalette.ColorGroup.Active, ink))
        caption = option.fontMetrics.elidedText(
            entry.caption, Qt.TextElideMode.ElideRight, int(side)
        )
        under = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
        painter.drawText(cell, under, caption)
        painter.fillRect(square, QColor("dimgrey"))
        if (chip := gallery.chips.get((entry.x, entry.y))) is not None:
            painter.drawImage(square, chip)
        if gallery.shows_outlines:
            painter.setClipRect(square)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            path = _marker(entry, gallery.extent_of(entry), square)
            painter.strokePath(path, QPen(QColor(0, 0, 0, 130), 2.5))
            colour = QColor(style.DETECTION if entry.is_likely else style.DOUBTFUL)
            painter.strokePath(path, QPen(colour, 1))
        painter.restore()


def _marker(entry: Entry, extent: QgsRectangle, square: QRectF) -> QPainterPath:
    """Return a cell's own outline, or else a ring that leaves the thing itself clear."""
    scale = square.width() / extent.width()
    left, top = square.left() - scale * extent.xMinimum(), square.top() + scale * extent.yMaximum()
    onto, path = QTransform(scale, 0, 0, -scale, left, top), QPainterPath()
    if entry.is_cell and entry.outline.type() == Qgis.GeometryType.Polygon:
        return onto.map(entry.outline.constGet().asQPainterPath())
    box = onto.mapRect(entry.outline.boundingBox().toRectF())
    radius = 0.7 * max(box.width(), box.height()) + square.width() / 12
    path.addEllipse(box.center(), radius, radius)
    return path
