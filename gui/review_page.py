"""The panel's second page: a gallery of places, answered by key or by button, many at a time."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsProject
from qgis.gui import QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QToolButton, QVBoxLayout, QWidget

from ..core import log
from ..core.errors import BagsightError
from . import notes
from .class_list import ClassList
from .gallery import Gallery
from .keeping import ROLE
from .keys import Actions
from .notes import Note
from .queues import Choice, Entry, LayerQueue, LiveQueue, Queue
from .sample_queue import SampleQueue, is_sample
from .session import Session
from .widgets import in_menu, mode_button, narrow, row

LIVE = {"best": "The live list, best first", "teaching": "The live list, what teaches most first"}
CHIPS_ACROSS = 6  # the most that the map shows, as a multiple of a chip's ground
BUTTONS_ACROSS = 3


class ReviewPage(QWidget):
    """What is in view keeps its place as the list is ranked again, so no answer hits another."""

    sample_estimated = pyqtSignal(tuple)  # the lines of the answer, or none with no sample
    report_wanted = pyqtSignal(str, str)  # of the sample and the map with these ids
    looked_at = pyqtSignal(float, float)

    def __init__(self, session: Session, classes: ClassList) -> None:
        super().__init__()
        self._session, self._classes, self._lane = session, classes, session.lane()
        self._choices: list[Choice] = []
        self.queue: Queue = LiveQueue(session, False)
        self.buttons: dict[str, QToolButton] = {}  # by the answer, or by its class
        self._given: list[tuple[int, int, list[Entry]]] = []  # the history's index, a row, entries
        self._followed: Entry | None = None
        self.source, self.gallery = narrow(QComboBox()), Gallery(session)
        self.source.setToolTip("What to go through: the live list, any detections, or a sample")
        self.source.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.all = QToolButton(text="All", toolTip="Choose all that are in view (A)")
        self.back = QToolButton(text="Back", toolTip="Take the last answer back (B)")
        self.gallery.setToolTip("Drag, or click with Ctrl or Shift, to choose several. S skips.")
        self.band = QgsRubberBand(session.canvas, Qgis.GeometryType.Point)
        self.band.setIcon(QgsRubberBand.IconType.ICON_BOX)
        self.band.setIconSize(36)
        self.band.setWidth(2)
        self.band.setStrokeColor(QColor("white"))
        self.band.setSecondaryStrokeColor(QColor("black"))
        page, self._answers = QVBoxLayout(self), QGridLayout()
        page.setContentsMargins(4, 4, 4, 4)
        page.setSpacing(4)
        page.addLayout(row(self.source, self.all, self.back))
        page.addWidget(self.gallery, 1)
        page.addLayout(self._answers)

        self.all.clicked.connect(self.gallery.selectAll)
        self.back.clicked.connect(self._take_back)
        self.source.activated.connect(self._open)
        self.gallery.currentRowChanged.connect(self._follow)
        self.gallery.itemSelectionChanged.connect(self._enable)
        session.marks.history.indexChanged.connect(self._enable)
        session.opened.connect(self._start_again)
        QgsProject.instance().layersAdded.connect(self._list_sources)
        QgsProject.instance().layersRemoved.connect(self._list_sources)
        self._start_again()

    def keys(self) -> Actions:
        if not self.isVisible():
            return {}
        keyed = {
            one.key: self.buttons[one.name or one.answer].click for one in self._choices if one.key
        }
        if isinstance(self.queue, SampleQueue) and self.queue.is_count:
            keyed |= {digit: self.buttons[digit].click for digit in "01"}
        back = dict.fromkeys(("B", "Ctrl+Z"), self.back.click)
        return keyed | back | {"S": self._skip, "A": self.all.click}

    def review(self, source: str) -> None:
        """Go through the layer with an id, or one of the `LIVE` lists."""
        self._list_sources()
        self.source.setCurrentIndex(self.source.findData(source))
        self._open()

    def showEvent(self, _: object) -> None:
        self._list_sources()
        self._make_buttons()
        self._tell()
        self._show(self.queue.waiting(), 0)
        self.gallery.setFocus()

    def hideEvent(self, _: object) -> None:
        self._followed = None
        self.band.reset(Qgis.GeometryType.Point)
        self._lane.cancel()
        self._say_nothing()

    def _start_again(self) -> None:
        self.review("best")

    def _list_sources(self) -> None:
        chosen, sources = self.source.currentData(), dict(LIVE)
        for layer in QgsProject.instance().mapLayers().values():
            is_vector = layer.type() == Qgis.LayerType.Vector
            if is_vector and layer.isSpatial() and not layer.customProperty(ROLE):
                sources[layer.id()] = layer.name()
        self.source.clear()
        for source, title in sources.items():
            self.source.addItem(title, source)
        self.source.setCurrentIndex(max(self.source.findData(chosen), 0))
        if chosen is not None and chosen not in sources:
            self._open()

    def _open(self) -> None:
        source, queue = self.source.currentData(), None
        try:
            queue = self._queue_of(source)
        except BagsightError as error:
            self._session.failed.emit(str(error))
            self.review("best")
            return
        self.queue.blockSignals(True)  # the history may keep it, to take an answer back
        self.queue, self._given = queue, []
        queue.changed.connect(self._refresh)
        if isinstance(queue, SampleQueue):
            queue.estimated.connect(self._show_estimate)
        self._make_buttons()
        self._tell()
        self._show(queue.waiting() if self.isVisible() else [], 0)

    def _queue_of(self, source: str) -> Queue:
        if (layer := QgsProject.instance().mapLayer(source)) is None:
            return LiveQueue(self._session, source == "teaching")
        if is_sample(layer):
            return SampleQueue(self._session, layer, self._lane)
        return LayerQueue(self._session, layer)

    def _make_buttons(self) -> None:
        for button in self.buttons.values():
            button.setParent(None)
        self.buttons, self._choices = {}, self.queue.choices(self._classes.names)
        digits = [one for one in self._choices if one.key == one.title and not one.name]
        for place, choice in enumerate(self._choices):
            title = in_menu(log.shortened(choice.title, 14))
            button = mode_button(title if choice.key in ("", title) else f"{title} ({choice.key})")
            button.setCheckable(False)
            button.setToolTip(choice.title)
            button.clicked.connect(partial(self._answer, choice))
            across = len(self._choices) if digits else BUTTONS_ACROSS
            self._answers.addWidget(button, *divmod(place, across))
            self.buttons[choice.name or choice.answer] = button

    def _answer(self, choice: Choice, *_: object) -> None:
        gallery = self.gallery
        if not (chosen := gallery.chosen):
            return
        first = gallery.entries.index(chosen[0])
        self._show([one for one in gallery.entries if one not in chosen], first)
        named = [replace(one, name=choice.name or one.name) for one in chosen]
        self.queue.answer(named, choice.answer)
        self._given.append((self.queue.history.index(), first, chosen))
        self._enable()

    def _skip(self) -> None:
        self.gallery.clearSelection()
        if self.gallery.count():
            self.gallery.setCurrentRow((self.gallery.currentRow() + 1) % self.gallery.count())
            self.gallery.currentItem().setSelected(True)

    def _take_back(self) -> None:
        _, first, entries = self._given.pop()
        self.queue.history.undo()
        others = [one for one in self.gallery.entries if not any(map(one.is_at, entries))]
        self._show([*others[:first], *entries, *others[first:]], first)

    def _show(self, entries: list[Entry], chosen: int) -> None:
        chosen = min(chosen, len(entries) - 1)
        self.gallery.placeholder = self.queue.why_empty()
        self.gallery.show_entries(entries, [chosen] if entries else [], chosen)
        if entries:
            self.gallery.scrollToItem(self.gallery.currentItem())
        self._follow()

    def _refresh(self) -> None:
        """Take in the queue's changes below what is in view."""
        gallery = self.gallery
        if not self.isVisible():
            return
        if not gallery.entries or self._session.workspace is None:
            self._show(self.queue.waiting(), 0)
            return
        chosen, current = gallery.chosen, gallery.current
        end = max([gallery.rows_in_view.stop, *(gallery.entries.index(one) + 1 for one in chosen)])
        head, rest = self.queue.still_open(gallery.entries[:end]), self.queue.waiting()
        rows = [at for at, one in enumerate(head) if one in chosen]
        row = head.index(current) if current in head else 0
        for at, old in enumerate(head):
            if (new := next(filter(old.is_at, rest), None)) is not None:
                head[at] = new
                rest.remove(new)
        if rows:
            gallery.show_entries(head + rest, rows, row)
            self._follow()
        else:
            self._show(head + rest, row)

    def _follow(self) -> None:
        """Bring the map and the plot to the current entry, if that is another."""
        self._enable()
        entry, raster, last = self.gallery.current, self._session.raster, self._followed
        if entry is None or raster is None or not self.isVisible():
            self._followed = None
            self.band.reset(Qgis.GeometryType.Point)
        elif last is None or not last.is_at(entry):
            self._followed = entry
            point = QgsGeometry.fromPointXY(QgsPointXY(entry.x, entry.y))
            self.band.setToGeometry(point, raster.crs())
            width = CHIPS_ACROSS * self.gallery.extent_of(entry).width()
            self._session.go_to(entry.x, entry.y, width)
            self.looked_at.emit(entry.x, entry.y)

    def _enable(self) -> None:
        chosen = len(self.gallery.selectedIndexes())
        for button in self.buttons.values():
            button.setEnabled(chosen > 0)
        index = self.queue.history.index()
        self.back.setEnabled(bool(self._given) and self._given[-1][0] == index)

    def _tell(self) -> None:
        self._say_nothing()
        if isinstance(self.queue, SampleQueue) and self.isVisible():
            self._show_estimate("No estimate yet", [])
            self.queue.estimate()
        elif isinstance(self.queue, LayerQueue) and not self.queue.is_writable and self.isVisible():
            text = (
                f"This layer has no text field '{self.queue.FIELD}' that can be changed, so your "
                "answers go only into the layer of verdicts."
            )
            self._session.note(notes.LAYER, Note(text))

    def _say_nothing(self) -> None:
        self.sample_estimated.emit(())
        self._session.note(notes.SAMPLE)
        self._session.note(notes.LAYER)

    def _show_estimate(self, headline: str, lines: list[str]) -> None:
        queue = self.queue
        if not isinstance(queue, SampleQueue) or queue.layer is None or not self.isVisible():
            return
        self.sample_estimated.emit((headline, queue.progress))
        said = [Note("; ".join(lines))] if lines else []
        if not queue.is_count:
            said = said or [Note("Give the true class of the pixel in the ring.")]
        elif queue.has_cells:
            said.append(Note("Count the targets whose middle lies within the outline."))
        else:
            text = "Add the sample's cells to the project, or some targets may count twice."
            said.append(Note(text, is_warning=True))
        if queue.map_id:
            wanted = partial(self.report_wanted.emit, queue.layer.id(), queue.map_id)
            said.insert(0, Note("", "Write the table and the report", wanted))
        self._session.note(notes.SAMPLE, *said)
