"""The map tool: a click or a lasso makes a mark, and a right click takes one away."""

from __future__ import annotations

import numpy as np
import shapely
from qgis.core import Qgis, QgsGeometry, QgsPointXY
from qgis.gui import QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtGui import QColor

from ..core.data import style
from ..core.data.model import TARGET
from ..core.data.sources import BACKGROUND, REJECTED
from .marks import AREA, MARKS, Mark, outline_of
from .session import Session

# In pixels of the screen.
DRAG = 6  # the move that starts a lasso
AIM = 2  # how well a hand can aim
ERASER = 9  # how far a right click reaches


class MarkTool(QgsMapTool):
    """Makes marks of the class `name`, which is `BACKGROUND` for "not here".

    With the `role` of the area of interest, its lasso draws that instead.
    `metres` is the position error of a click.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session.canvas)
        self._session = session
        self.name, self.metres, self.role = TARGET, 0.0, MARKS
        self._path: list[QPoint] = []
        self.band = QgsRubberBand(session.canvas, Qgis.GeometryType.Polygon)
        self.band.setWidth(2)
        self.band.setSecondaryStrokeColor(QColor(0, 0, 0, 120))
        self.setCursor(Qt.CursorShape.CrossCursor)

    def deactivate(self) -> None:
        self._path = []
        self._draw([])
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self._path = [event.pos()] if event.button() == Qt.MouseButton.LeftButton else []

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._path:
            self._path.append(event.pos())
        self._draw(self._on_raster(self._path) if self._is_lasso() else self._circle(event.pos()))

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        is_lasso, path = self._is_lasso(), self._path
        self._path = []
        self._draw([])
        if event.button() == Qt.MouseButton.RightButton:
            self._erase(event.pos())
        elif is_lasso and len(points := self._on_raster(path)) > 1:
            shape = shapely.Polygon(points) if len(points) > 2 else shapely.LineString(points)
            self._mark(shapely.make_valid(shape), 0, None)
        elif self.role == MARKS and (points := self._on_raster(path[:1])):
            # A click on "not here" points at a look-alike, which is no sample of the background.
            review = REJECTED if self.name == BACKGROUND else None
            self._mark(shapely.Point(points[0]), self._reach(path[0]), review)

    def _mark(self, shape: shapely.Geometry, metres: float, review: str | None) -> None:
        if (workspace := self._session.workspace) is None:
            return
        if self.role == AREA:
            if shape.area:
                self._session.marks.edit([Mark(outline_of(shape.buffer(0)), "", role=AREA)])
        elif not self.name:
            self._session.failed.emit("Name a class first, in the box under the list.")
        elif (outline := workspace.mark(shape, metres)).is_empty:
            self._session.failed.emit("That is off the raster. Mark a place on it.")
        else:
            self._session.add(Mark(outline_of(outline), self.name, review))

    def _erase(self, at: QPoint) -> None:
        if len(points := self._on_raster([at, at + QPoint(ERASER, 0)])) < 2:
            return
        here, beside = (QgsGeometry.fromPointXY(QgsPointXY(*point)) for point in points)
        reach = here.distance(beside)
        marks = self._session.marks
        every = marks.of(AREA).values() if self.role == AREA else marks.all()
        if near := [mark for mark in every if 0 <= mark.outline.distance(here) <= reach]:
            marks.edit(removed=[min(near, key=lambda mark: mark.outline.area())])

    def _is_lasso(self) -> bool:
        return any((point - self._path[0]).manhattanLength() > DRAG for point in self._path)

    def _on_raster(self, path: list[QPoint]) -> list[tuple[float, float]]:
        points = (self._session.on_raster(self.toMapCoordinates(point)) for point in path)
        return [(point.x(), point.y()) for point in points if point is not None]

    def _reach(self, at: QPoint) -> float:
        """Return a click's error in metres. From afar, a hand cannot pick one pixel."""
        stated = 0.0 if self.name == BACKGROUND else self.metres
        points, workspace = self._on_raster([at, at + QPoint(AIM, 0)]), self._session.workspace
        if workspace is None or len(points) < 2:
            return stated
        grid = workspace.scene.grid
        pixels = float(np.linalg.norm(np.diff(grid.from_map(np.array(points)), axis=0)))
        return max(stated, pixels * grid.pixel_size.mean()) if pixels > AIM else stated

    def _circle(self, at: QPoint) -> list[tuple[float, float]]:
        points, workspace = self._on_raster([at]), self._session.workspace
        metres = self._reach(at) if self.role == MARKS else 0
        if workspace is None or not points or not metres:
            return []
        grid = workspace.scene.grid
        turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        round_it = np.c_[np.cos(turn), np.sin(turn)] * metres / grid.pixel_size
        return grid.to_map(grid.from_map(np.array(points)) + round_it).tolist()

    def _draw(self, points: list[tuple[float, float]]) -> None:
        self.band.reset(Qgis.GeometryType.Polygon)
        if points and (raster := self._session.raster) is not None:
            colour = QColor(style.NEGATIVE if self.name == BACKGROUND else style.POSITIVE)
            self.band.setStrokeColor(colour)
            self.band.setFillColor(QColor(Qt.GlobalColor.transparent))
            ring = [QgsPointXY(*point) for point in points]
            self.band.setToGeometry(QgsGeometry.fromPolygonXY([ring]), raster.crs())
