"""The state of the loop: which raster is open, what its marks teach, and what runs next."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..algorithms.common.layers import raster_source
from ..core.data.arrays import Floats
from ..core.errors import BagsightError
from ..core.workflows import live
from .marks import LOOKS, MARKS, Marks
from .tasks import Lane

PATIENCE = 0.7  # seconds between drawings of a view that is still being scored


class Session(QObject):
    """Decides what runs next.

    A new mark gives a sketch and its view, then the full lesson and its view, and then the list.
    """

    opened = pyqtSignal()  # the workspace is another, or none
    taught = pyqtSignal()
    previewed = pyqtSignal(object)
    ranked = pyqtSignal(list)
    inspected = pyqtSignal(object)
    said = pyqtSignal(str)
    failed = pyqtSignal(str)
    _partly_previewed = pyqtSignal(object, object)

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas, self.marks = canvas, Marks(self)
        self.workspace: live.Workspace | None = None
        self.lesson: live.Lesson | None = None
        self._raster = ""  # its layer's id
        self._library = ""
        self._wants_list = False
        self._inspector: live.Inspector | None = None
        self._after_view: Callable[[], None] | None = None
        self._listed: live.Lesson | None = None
        self._lanes = [Lane(self) for _ in range(5)]
        self._learning, self._viewing, self._inspecting, self._matching, self.errands = self._lanes
        for lane in self._lanes:
            lane.failed.connect(self.failed)
        self._learning.failed.connect(self._give_up)
        self._settled = QTimer(self, singleShot=True, interval=80, timeout=self._view)
        self.marks.changed.connect(self._teach)
        self._partly_previewed.connect(self._show_part)
        canvas.extentsChanged.connect(self._moved)
        canvas.destinationCrsChanged.connect(self._moved)

    @property
    def raster(self) -> QgsRasterLayer | None:
        return QgsProject.instance().mapLayer(self._raster)

    @property
    def is_busy(self) -> bool:
        return self._settled.isActive() or any(lane.is_busy for lane in self._lanes)

    @property
    def shows_every_band(self) -> bool:
        """Whether the layer is the whole raster, and not one band's file of a product."""
        if self.raster is None or self.workspace is None:
            return False
        return bool(self.raster.bandCount() == self.workspace.scene.bands.total)

    def to_canvas(self) -> QgsCoordinateTransform:
        """Return the transform from the raster's CRS to the map's."""
        crs = self.canvas.mapSettings().destinationCrs()
        own = crs if self.raster is None else self.raster.crs()
        return QgsCoordinateTransform(own, crs, QgsProject.instance())

    def on_raster(self, point: QgsPointXY) -> QgsPointXY | None:
        """Take a point of the map to the raster's CRS, if it lies within that CRS's reach."""
        try:
            return self.to_canvas().transform(point, Qgis.TransformDirection.Reverse)
        except QgsCsException:
            return None

    def open(self, raster: QgsRasterLayer | None) -> None:
        if self.raster is not None:
            self.raster.crsChanged.disconnect(self._reassigned)
            self.raster.dataSourceChanged.disconnect(self._reopen)
        self._raster = "" if raster is None else raster.id()
        self.marks.follow(raster)
        if raster is not None:
            raster.crsChanged.connect(self._reassigned)
            raster.dataSourceChanged.connect(self._reopen)
        self._reopen()

    def close(self) -> None:
        self.open(None)
        for lane in self._lanes:
            lane.close()

    def use_library(self, path: str) -> None:
        self._library = path
        if (workspace := self.workspace) is not None:
            self._inspector = live.Inspector(workspace)
            self._matching.start(
                lambda: live.Inspector(workspace, path or None),
                lambda made: setattr(self, "_inspector", made),
            )

    def inspect(self, x: float, y: float, done: Callable[..., None] | None = None) -> None:
        """Look at a place in the raster's CRS. The plot gets the result, and so does `done`."""
        inspector, lesson = self._inspector, self.lesson

        def tell(found: live.Inspection | None) -> None:
            self.inspected.emit(found)
            if done:
                done(found)

        if inspector is not None:
            self._inspecting.start(lambda: inspector.inspect(x, y, lesson), tell)

    def want_list(self, is_wanted: bool) -> None:
        """Keep the list up, or stop. It maps the whole raster, so is kept only while it shows."""
        self._wants_list = is_wanted
        if not self._learning.is_busy and self._after_view is None:
            self._rank()

    def _reassigned(self) -> None:
        """Give the marks the raster's new CRS, since they belong to its pixels."""
        for layer in map(self.marks.layer, LOOKS):
            if layer is not None and self.raster is not None:
                layer.setCrs(self.raster.crs())
        self._reopen()

    def _reopen(self) -> None:
        for lane in self._lanes:
            lane.cancel()
        self.workspace = self._inspector = None
        self._forget()
        self.opened.emit()
        if self.raster is None:
            return
        try:
            if not self.raster.isValid():
                raise BagsightError(f"The file of '{self.raster.name()}' is missing or unreadable.")
            source = raster_source(self.raster)
        except BagsightError as error:
            self.failed.emit(str(error))
            self._give_up()
            return
        self.said.emit("Reading the raster…")
        self._learning.start(lambda: live.Workspace(source), self._begin)

    def _begin(self, workspace: live.Workspace) -> None:
        if workspace.scene.grid.crs and self.raster is not None and not self.raster.crs().isValid():
            self.failed.emit(
                "QGIS shows this product without its place on the map. Open its file with the "
                "button beside the list of rasters."
            )
            self._give_up()
            return
        self.workspace = workspace
        self.use_library(self._library)
        self.opened.emit()
        self._teach(MARKS)

    def _forget(self) -> None:
        self.lesson = self._after_view = self._listed = None
        self._viewing.cancel()
        self.marks.flag([])
        self.previewed.emit(None)
        self.taught.emit()

    def _give_up(self) -> None:
        self._forget()
        what = "Choose another raster." if self.workspace is None else "Undo the last mark."
        self.said.emit(f"That did not work; the message bar says why. {what}")

    def _teach(self, role: str) -> None:
        if (workspace := self.workspace) is None:
            return
        self._learning.cancel()
        self._after_view = None
        if (labels := self.marks.labels()) is None:
            self._forget()
            self.said.emit("Mark a few places that hold the target, on different ground.")
            return

        def refine() -> None:
            self._learning.start(
                lambda: workspace.learn(labels),
                lambda lesson: self._take(lesson, self._rank),
            )

        self.said.emit("Learning…")
        if role != MARKS and self.lesson is not None:  # a sketch would be a step back
            refine()
        else:
            self._viewing.cancel()
            self._learning.start(
                lambda: workspace.sketch(labels),
                lambda lesson: self._take(lesson, refine),
            )

    def _take(self, lesson: live.Lesson, after_view: Callable[[], None]) -> None:
        self.lesson, self._after_view = lesson, after_view
        if lesson.learned is not None:
            self.marks.flag(lesson.doubtful)
            self.said.emit(lesson.advice)
        self.taught.emit()
        self._view()

    def _moved(self) -> None:
        self._settled.start()

    def _view(self) -> None:
        workspace, lesson, corners = self.workspace, self.lesson, self._corners()
        if workspace is None or lesson is None:
            return

        def score() -> live.Preview | None:
            due = time.monotonic() + 2 * PATIENCE

            def show(part: live.Preview) -> None:
                nonlocal due
                if time.monotonic() > due:
                    self._partly_previewed.emit(lesson, part)
                    due = time.monotonic() + PATIENCE

            return live.preview(workspace, lesson, corners, show=show)

        self._viewing.start(score, self._viewed)

    def _corners(self) -> Floats:
        """Return points round the view in the raster's CRS, or else round the raster."""
        if self.raster is None:
            return np.empty((0, 2))
        try:
            back = Qgis.TransformDirection.Reverse
            box = self.to_canvas().transformBoundingBox(self.canvas.extent(), back)
        except QgsCsException:
            box = self.raster.extent()
        box = box if box.isFinite() else self.raster.extent()
        xs, ys = (box.xMinimum(), box.xMaximum()), (box.yMinimum(), box.yMaximum())
        return np.array([(x, y) for x in xs for y in ys])

    def _show_part(self, lesson: live.Lesson, part: live.Preview) -> None:
        if lesson is self.lesson:
            self.previewed.emit(part)
            self._go_on()  # a view of a whole large raster need not hold up the rest

    def _viewed(self, preview: live.Preview | None) -> None:
        self.previewed.emit(preview)
        self._go_on()

    def _go_on(self) -> None:
        if (action := self._after_view) is not None:
            self._after_view = None
            action()

    def _rank(self) -> None:
        workspace, lesson = self.workspace, self.lesson
        if workspace is None or lesson is None or not self._wants_list or lesson is self._listed:
            return

        def done(candidates: list[live.Suggestion]) -> None:
            self._listed = lesson
            self.ranked.emit(candidates)

        self._learning.start(lambda: live.rank(workspace, lesson), done)
