"""The state of the loop: which raster is open, what its marks teach, and what runs next."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING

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
from shapely import Geometry

from ..algorithms.common.layers import raster_source
from ..core.data.arrays import Floats
from ..core.errors import BagsightError
from ..core.workflows import live
from . import notes
from .marks import AREA, LOOKS, MARKS, VERDICTS, Mark, Marks, marked_on, raster_of, shape_of
from .notes import Note
from .tasks import Lane

if TYPE_CHECKING:
    from ..core.steps.expectations import Outlook

PATIENCE = 0.7  # seconds between drawings of a view that is still being scored
FIRST_STEPS = {
    False: "Click a few places that hold the target, or drag a lasso round them.",
    True: "Name a class, and drag a lasso inside two or three separate patches of it.",
}


class Session(QObject):
    """Decides what runs next.

    A new mark gives a sketch and its view, then the full lesson and its view, and then the list or
    the hectares of the whole raster. Until then the last ones stay, and the session `is_stale`.
    """

    opened = pyqtSignal()  # the workspace is another, or none
    taught = pyqtSignal()
    previewed = pyqtSignal(object)
    summed = pyqtSignal()  # the listing or the coverage is another
    noted = pyqtSignal(int, list)  # a topic, and the notes on it
    failed = pyqtSignal(str)
    _partly_previewed = pyqtSignal(object, object)

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas, self.marks = canvas, Marks(self)
        self.workspace: live.Workspace | None = None
        self.lesson: live.Lesson | None = None
        self.outlook: Outlook | None = None
        self.listing: live.Listing | None = None
        self.coverage: live.Coverage | None = None
        self.area: Geometry | None = None
        self.is_stale = self.is_learning = False
        self._raster = ""  # its layer's id
        self._setup = self.marks.setup  # that the lesson is of
        self._listed: tuple[live.Listing, list[Mark]] | None = None  # and the marks that it knew
        self._after_view: Callable[[], None] | None = None
        self._draws_ahead = canvas.previewJobsEnabled()
        self._lanes: list[Lane] = []
        self._learning, self._viewing, self._checking = self.lane(), self.lane(), self.lane()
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
    def is_reading(self) -> bool:
        return self.workspace is None and self.is_stale

    @property
    def activity(self) -> str:
        if self.is_reading:
            return "Reading the raster…"
        if self.is_learning or self._after_view:
            return "Learning…"
        return f"Mapping the raster… {self._learning.share:.0%}"

    def lane(self) -> Lane:
        """Return a new lane, whose work ends when the raster changes and whose errors are shown."""
        self._lanes.append(Lane(self))
        self._lanes[-1].failed.connect(self.failed)
        return self._lanes[-1]

    def note(self, topic: int, *said: Note) -> None:
        self.noted.emit(topic, [*said])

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

    def go_to(self, x: float, y: float, width: float) -> None:
        """Centre the map on a place, and show at most so wide a stretch of the raster."""
        try:
            centre, beside = (
                self.to_canvas().transform(QgsPointXY(at, y)) for at in (x, x + width)
            )
        except QgsCsException:
            return
        self.canvas.setCenter(centre)
        self.canvas.zoomByFactor(min(1, centre.distance(beside) / self.canvas.extent().width()))

    def open(self, raster: QgsRasterLayer | None) -> None:
        if self.raster is not None:
            self.raster.crsChanged.disconnect(self._reassigned)
            self.raster.dataSourceChanged.disconnect(self._reopen)
        self._raster = "" if raster is None else raster.id()
        self.marks.follow(raster)
        # After each drawing QGIS reads the eight views around, and the next drawing waits for that.
        self.canvas.setPreviewJobsEnabled(self._draws_ahead and raster is None)
        if raster is not None:
            raster.crsChanged.connect(self._reassigned)
            raster.dataSourceChanged.connect(self._reopen)
        self._reopen()

    def close(self) -> None:
        self.open(None)
        for lane in self._lanes:
            lane.close()

    def add(self, mark: Mark) -> None:
        """Make a mark, unless all that it holds is cloud or nodata."""

        def made(has_data: bool) -> None:
            if has_data:
                self.marks.edit([mark])
            else:
                self.failed.emit("That place is masked as cloud or nodata, so it gets no mark.")

        if (workspace := self.workspace) is not None:
            self._checking.queue(partial(workspace.has_data, shape_of(mark.outline)), made)

    def choose_job(self, of_cover: bool) -> None:
        """A model is of one job, so it is put aside."""
        if of_cover != self.marks.setup.of_cover:
            self.marks.set_up(replace(self.marks.setup, of_cover=of_cover, model=""))

    def use_model(self, path: str) -> None:
        """Map by the model in a file from now on. With no path, go by the marks again."""

        def chosen(of_cover: bool) -> None:
            self.marks.set_up(replace(self.marks.setup, of_cover=of_cover, model=path))

        if path:
            self._checking.queue(lambda: live.open_model(path)[1], chosen)
        else:
            chosen(self.marks.setup.of_cover)

    def _reassigned(self) -> None:
        """Give the marks the raster's new CRS, since they belong to its pixels."""
        for layer in map(self.marks.layer, LOOKS):
            if layer is not None and self.raster is not None:
                layer.setCrs(self.raster.crs())
        self._reopen()

    def _reopen(self) -> None:
        for lane in self._lanes:
            lane.cancel()
        self.workspace = self.area = None
        for topic in (notes.TROUBLE, notes.RASTER):
            self.note(topic)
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
        self.is_stale = True
        self.summed.emit()
        self._learning.start(lambda: live.Workspace(source), self._begin)

    def _begin(self, workspace: live.Workspace) -> None:
        if workspace.scene.grid.crs and self.raster is not None and not self.raster.crs().isValid():
            self.failed.emit(
                "QGIS shows this product without its place on the map. Drop its file on this panel."
            )
            self._give_up()
            return
        self.workspace = workspace
        self.note(notes.RASTER, *self._warnings())
        self.opened.emit()
        self._teach(MARKS)

    def _forget(self) -> None:
        self.lesson = self.outlook = self.listing = self.coverage = None
        self._after_view = self._listed = None
        self.is_stale = self.is_learning = False
        self._viewing.cancel()
        self.marks.flag([])
        for topic in (notes.ADVICE, notes.LESSON, notes.LIST):
            self.note(topic)
        self.previewed.emit(None)
        self.taught.emit()
        self.summed.emit()

    def _give_up(self) -> None:
        self._forget()
        setup = self.marks.setup
        if self.workspace is None:
            remedy = Note("Choose another raster.")
        elif setup.model:
            remedy = Note("", "Put the model aside", partial(self.use_model, ""))
        elif setup.carried:
            alone = partial(self.marks.set_up, replace(setup, carried=()))
            remedy = Note("", "Learn from this raster's marks alone", alone)
        else:
            remedy = Note("Undo the last step, or try the other job.", *self._other_job())
        self.note(notes.ADVICE, remedy)

    def _other_job(self) -> tuple[str, Callable[[], None]]:
        of_cover = self.marks.setup.of_cover
        link = "Switch to targets" if of_cover else "Switch to land cover"
        return link, partial(self.choose_job, not of_cover)

    def _teach(self, role: str) -> None:
        workspace, raster, setup = self.workspace, self.raster, self.marks.setup
        if workspace is None or raster is None or (role == VERDICTS and setup.of_cover):
            return
        self._learning.cancel()
        self.note(notes.TROUBLE)
        if setup != self._setup or role == AREA:
            self._forget()
        self._setup, self._after_view, self.area = setup, None, self.marks.area
        own = marked_on(raster.id(), raster.crs(), setup.of_cover)
        try:
            others, labels = self._carried(raster), own.labels
        except BagsightError as error:
            self.failed.emit(str(error))
            self._give_up()
            return
        if setup.model:
            self._learn(lambda: live.apply(workspace, live.open_model(setup.model)[0], labels))
        elif any(one.marked.can_teach for one in others):
            self._learn(lambda: live.teach_with(workspace, own, others, setup.of_cover))
        elif labels and own.can_teach:
            teach = partial(live.teach, workspace, labels, setup.of_cover)
            if role == VERDICTS and self.lesson is not None:  # a sketch would be a step back
                self._learn(teach)
            else:
                self._viewing.cancel()
                sketch = partial(live.sketch, workspace, labels, setup.of_cover)
                self._learn(sketch, partial(self._learn, teach))
        else:
            self._forget()
            self.note(notes.ADVICE, Note(FIRST_STEPS[setup.of_cover]))

    def _carried(self, raster: QgsRasterLayer) -> list[live.Carried]:
        others = []
        for layer in [] if self.marks.setup.model else self.marks.carried():
            if (other := raster_of(layer)) is not None:
                marked = marked_on(other.id(), raster.crs(), self.marks.setup.of_cover)
                others.append(live.Carried(raster_source(other), other.name(), marked))
        return others

    def _learn(
        self, work: Callable[[], live.Lesson], then: Callable[[], None] | None = None
    ) -> None:
        """Get a lesson and draw its view. `then` comes next, or else the sum of the raster."""

        def take(lesson: live.Lesson) -> None:
            self.lesson, self._after_view = lesson, then or self._sum_up
            if not lesson.is_sketch:
                self.is_learning, self.outlook = False, lesson.outlook
                self.marks.flag(lesson.doubtful)
                self._advise(lesson)
            if not lesson.of_cover:
                self._settle()
            self.taught.emit()
            self._view()

        self.is_stale = self.is_learning = True
        self._learning.start(work, take)
        self._settle()
        self.taught.emit()

    def _advise(self, lesson: live.Lesson) -> None:
        if model := self.marks.setup.model_name:
            text = f"The model '{model}' maps this raster, and marks do not change it."
            advice = Note(text, "Put it aside", partial(self.use_model, ""))
        elif lesson.suits_other_job:
            advice = Note(lesson.advice, *self._other_job())
        else:
            advice = Note(lesson.advice)
        self.note(notes.ADVICE, advice)
        self.note(notes.LESSON, *([] if lesson.suits_other_job else self._warnings()))

    def _warnings(self) -> list[Note]:
        """Return those of the last task. The map shows no ids, so a link stands in for any."""
        journal, said = self._learning.journal, []
        for line in journal.warnings:
            problem, names = journal.features.get(line, (line, []))
            if names and len(
                ids := [int(one) for one in names if isinstance(one, Integral)]
            ) == len(names):
                show = partial(self._show_marks, ids)
                said.append(Note(f"{problem}.", "Show which", show, is_warning=True))
            else:
                said.append(Note(line, is_warning=True))
        return said

    def _show_marks(self, ids: list[int]) -> None:
        if (layer := self.marks.layer(MARKS)) is not None:
            self.canvas.panToFeatureIds(layer, ids[:1], alwaysRecenter=False)
            self.canvas.flashFeatureIds(layer, ids)

    def _settle(self) -> None:
        """Bring the last list up to date with the marks and the verdicts made since."""
        if self._listed is not None:
            (listing, known), marks = self._listed, self.marks.all()
            old = {bytes(one.outline.asWkb()) for one in known}
            new = [shape_of(one.outline) for one in marks if bytes(one.outline.asWkb()) not in old]
            more = sum(one.is_positive for one in marks) - sum(one.is_positive for one in known)
            self.listing = listing.settled(new, more)
            if self.lesson is not None and not self.is_learning:
                self.listing = live.rescored(self.listing, self.lesson)
            self.summed.emit()

    def _moved(self) -> None:
        self._settled.start()

    def _view(self) -> None:
        workspace, lesson, corners, area = self.workspace, self.lesson, self._corners(), self.area
        if workspace is None or lesson is None:
            return
        wants_hectares = lesson.of_cover and self._after_view is not None

        def score() -> tuple[live.Preview | None, live.Coverage | None]:
            due = time.monotonic() + 2 * PATIENCE

            def show(part: live.Preview) -> None:
                nonlocal due
                if time.monotonic() > due:
                    self._partly_previewed.emit(lesson, part)
                    due = time.monotonic() + PATIENCE

            rough = live.rough_coverage(workspace, lesson, area) if wants_hectares else None
            return live.preview(workspace, lesson, corners, area, show=show), rough

        def done(seen: tuple[live.Preview | None, live.Coverage | None]) -> None:
            preview, rough = seen
            self.previewed.emit(preview)
            if rough is not None and self.is_stale:
                self.coverage = rough
                self.summed.emit()
            self._go_on()

        self._viewing.start(score, done)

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

    def _go_on(self) -> None:
        if (action := self._after_view) is not None:
            self._after_view = None
            action()

    def _sum_up(self) -> None:
        workspace, lesson, area, marks = self.workspace, self.lesson, self.area, self.marks.all()
        if workspace is None or lesson is None:
            return

        def listed(listing: live.Listing) -> None:
            self.listing, self._listed = listing, (listing, marks)
            ended(*([Note("", *self._other_job())] if listing.is_cover else []))

        def measured(coverage: live.Coverage) -> None:
            self.coverage = coverage
            ended()

        def ended(*more: Note) -> None:
            self.is_stale = False
            self.note(notes.LIST, *([] if lesson.suits_other_job else [*self._warnings(), *more]))
            self.summed.emit()

        if lesson.of_cover:
            self._learning.start(lambda: live.coverage(workspace, lesson, area), measured)
        else:
            self._learning.start(lambda: live.rank(workspace, lesson, area), listed)
