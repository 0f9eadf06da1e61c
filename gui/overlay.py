"""The live scores, drawn over the map."""

from __future__ import annotations

from itertools import product

import numpy as np
from qgis.core import QgsCsException, QgsPointXY
from qgis.gui import QgsMapCanvasItem
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QTransform

from ..core.data import style
from ..core.workflows import live
from .session import Session

MESH = 8  # pieces along each side, where the map's CRS bends the raster
LEVELS = 256  # of colour
RING = 9.0  # its radius, in pixels of the screen


def as_image(rgba: np.ndarray) -> QImage:
    """Copy an array of bytes, of shape (rows, columns, 4)."""
    rows, columns = rgba.shape[:2]
    return QImage(rgba.tobytes(), columns, rows, 4 * columns, QImage.Format.Format_RGBA8888).copy()


class Overlay(QgsMapCanvasItem):
    """Colours what scores above a threshold, and rings the peaks, which may be too small to see."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.canvas)
        self._session, self._threshold = session, 0.5
        self.preview: live.Preview | None = None
        self._image, self._box = QImage(), QRectF()
        self.rings: list[tuple[float, float, QColor]] = []  # the column and row of each cell
        self.updatePosition()

    def show_preview(self, preview: live.Preview | None) -> None:
        self.preview = preview
        self._peaks = [] if preview is None else np.transpose(preview.peaks()).tolist()
        self.show_above(self._threshold)

    def show_above(self, threshold: float) -> None:
        self._threshold, self.rings = threshold, []
        if (preview := self.preview) is not None:
            table = _colour_table(preview.names, threshold)
            levels = (np.nan_to_num(preview.heights).clip(0, 1) * (LEVELS - 1)).astype(np.uint8)
            self._image = as_image(table[preview.classes, levels])
            for row, column in self._peaks:
                number = preview.classes[row, column]
                if table[number, levels[row, column], 3]:
                    colour = QColor(style.mark_colours(preview.names)[number])
                    self.rings.append((column + 0.5, row + 0.5, colour))
        self.update()

    def updatePosition(self) -> None:
        self.prepareGeometryChange()
        self._box = QRectF(self._session.canvas.viewport().rect())
        self.update()

    def boundingRect(self) -> QRectF:
        return self._box

    def paint(self, painter: QPainter, *_: object) -> None:
        if self.preview is None or self._session.workspace is None:
            return
        try:
            self._paint_scores(painter)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for column, row, colour in self.rings:
                (centre,) = self._on_screen([(column, row)])
                for pen in (QPen(QColor(0, 0, 0, 160), 3.5), QPen(colour, 1.5)):
                    painter.setPen(pen)
                    painter.drawEllipse(centre, RING, RING)
        except QgsCsException:  # the raster lies beyond the reach of the map's CRS
            pass

    def _paint_scores(self, painter: QPainter) -> None:
        pieces = 1 if self._session.to_canvas().isShortCircuited() else MESH
        across, down = self._image.width() / pieces, self._image.height() / pieces
        for left, top in product(range(pieces), repeat=2):
            piece, bend = QRectF(left * across, top * down, across, down), QTransform()
            corners = [piece.topLeft(), piece.topRight(), piece.bottomRight(), piece.bottomLeft()]
            placed = self._on_screen([(one.x(), one.y()) for one in corners])
            if QTransform.quadToQuad(QPolygonF(corners), QPolygonF(placed), bend):
                painter.save()
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
                painter.setTransform(bend, True)
                painter.drawImage(piece, self._image, piece)
                painter.restore()

    def _on_screen(self, cells: list[tuple[float, float]]) -> list[QPointF]:
        workspace, transform = self._session.workspace, self._session.to_canvas()
        if self.preview is None or workspace is None:
            return []
        points = workspace.scene.grid.to_map(self.preview.on_grid(np.array(cells)))
        return [self.toCanvasCoordinates(transform.transform(QgsPointXY(*at))) for at in points]


def _colour_table(names: tuple[str, ...], threshold: float) -> np.ndarray:
    """Return RGBA by class and level. One class takes the finished map's colours."""
    heights = np.linspace(0, 1, LEVELS)[:, None]
    above = ((heights - threshold) / max(1 - threshold, 1e-6)).clip(0, 1)
    ends = [style.RAMP[2:]] if len(names) == 1 else [(c, c) for c in style.mark_colours(names)]
    rgb = np.array([[QColor(name).getRgb()[:3] for name in pair] for pair in ends])
    colours = rgb[:, :1] * (1 - above) + rgb[:, 1:] * above
    opacity = np.broadcast_to((heights > threshold) * (150 + 105 * above), (len(ends), LEVELS, 1))
    return np.concatenate([colours, opacity], axis=-1).astype(np.uint8)
