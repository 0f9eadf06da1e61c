"""What the gallery can go through: the live list, a layer of detections, or a sample to check."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from qgis.core import (
    NULL,
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsProject,
    QgsSpatialIndex,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.common.layers import plain_value
from ..core.data.model import TARGET
from ..core.data.options import LIKELY
from ..core.data.sources import CLASS, CONFIRMED, REJECTED, REVIEW
from ..core.errors import BagsightError
from ..core.io.labels.words import spelling
from ..core.workflows import live
from .class_list import KEYS
from .marks import MARKS, VERDICTS, Mark, outline_of, shape_of
from .session import Session

MAX_FEATURES = 5000  # of a layer, and in the gallery at once


@dataclass(frozen=True, eq=False)
class Entry:
    """A place that waits for an answer.

    Args:
        outline, x, y: Its shape and the point to look at, in the raster's CRS.
        caption, tip: A word or two under its chip, and a few more.
        name: Its class.
        is_likely: Whether it is drawn in colour, and not in grey.
        feature: Its id, if it is from a layer.
        is_cell: Whether the answer is about all that lies within the outline.
    """

    outline: QgsGeometry
    x: float
    y: float
    caption: str
    tip: str = ""
    name: str = TARGET
    is_likely: bool = True
    feature: int | None = None
    is_cell: bool = False

    def is_at(self, other: Entry) -> bool:
        """Whether they are the same place, though one may be from a newer list."""
        if self.feature is not None:
            return self.feature == other.feature
        return bool(
            self.outline.contains(other.x, other.y) or other.outline.contains(self.x, self.y)
        )


@dataclass(frozen=True)
class Choice:
    """An answer that can be given, with its key, the words on its button, and any class."""

    key: str
    title: str
    answer: str
    name: str = ""


class Queue(QObject):
    """Entries, and the way to answer them. Unless a subclass differs, an answer is a verdict."""

    changed = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.history = session, session.marks.history
        session.marks.changed.connect(self._announce)

    def choices(self, classes: Sequence[str]) -> list[Choice]:
        """With several classes, each one's key confirms a place as that class."""
        named = zip(KEYS, classes if len(classes) > 1 else ())
        verdicts = [Choice("Y", "Confirm", CONFIRMED), Choice("N", "Reject", REJECTED)]
        return verdicts + [Choice(key, name, CONFIRMED, name) for key, name in named]

    def waiting(self) -> list[Entry]:
        raise NotImplementedError

    def why_empty(self) -> str:
        return "All are seen."

    def still_open(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return those that have had no answer."""
        return _outside(entries, self._session.marks.of(VERDICTS).values())

    def answer(self, entries: Sequence[Entry], answer: str) -> None:
        """To reject a doubtful mark is to remove it, and to give it a class is to change it."""
        marks, workspace = self._session.marks, self._session.workspace
        if workspace is None:
            return
        added, removed, own = [], [], marks.of(MARKS).values()
        for one in entries:
            outline = outline_of(workspace.mark(shape_of(one.outline), 0))
            same = [mark for mark in own if mark.is_positive and mark.outline.isGeosEqual(outline)]
            if same and answer == REJECTED:
                removed += same
            elif not outline.isEmpty():
                misnamed = [mark for mark in same if mark.name != one.name]
                removed += misnamed
                added += [mark._replace(name=one.name) for mark in misnamed]
                added.append(Mark(outline, one.name, answer, VERDICTS))
        marks.edit(added, removed)

    def _announce(self) -> None:
        self.changed.emit()


class LiveQueue(Queue):
    """The list that the marks give. It has nothing that the user has marked."""

    def __init__(self, session: Session, by_instruction: bool) -> None:
        super().__init__(session)
        self._by_instruction = by_instruction
        session.summed.connect(self._announce)

    def waiting(self) -> list[Entry]:
        listing, lesson = self._session.listing, self._session.lesson
        if listing is None or lesson is None:
            return []
        found = listing.waiting[:MAX_FEATURES]
        if self._by_instruction:
            found = live.by_instruction(found, lesson)
        return [_entry(one, len(lesson.names) > 1) for one in found]

    def why_empty(self) -> str:
        if self._session.marks.setup.of_cover:
            return "To check a class map, finish it, and then draw a sample of it."
        if self._session.is_stale:
            return "The list is on its way."
        return "Mark a target first." if self._session.lesson is None else "All are seen."


def _entry(found: live.Suggestion, has_classes: bool) -> Entry:
    caption = "your mark" if found.is_mark else f"{found.confidence:.0%}"
    tip = f"Confidence {found.confidence:.0%}, score {found.score:.2f}"
    if found.is_mark:
        tip = "This mark disagrees with the others. Confirm it, or reject it to take it away."
    if has_classes:
        caption, tip = f"{caption} {found.name}", f"{found.name}. {tip}"
    outline = outline_of(found.outline)
    return Entry(outline, found.x, found.y, caption, tip, found.name, found.is_likely)


class LayerQueue(Queue):
    """A layer's features, whose answers go into its field `FIELD` if that `is_writable`."""

    FIELD, ORDER = REVIEW, "rank"

    def __init__(self, session: Session, layer: QgsVectorLayer) -> None:
        super().__init__(session)
        if layer.featureCount() > MAX_FEATURES:
            raise BagsightError(
                f"'{layer.name()}' has {layer.featureCount():,} features, and the gallery takes "
                f"{MAX_FEATURES:,}. Filter the layer first."
            )
        self._id = layer.id()
        self._entries: list[Entry] = []
        self._answers: dict[int | None, object] = {}
        self._read()
        for signal in (layer.layerModified, layer.afterRollBack, layer.subsetStringChanged):
            signal.connect(self._reread)
        layer.afterCommitChanges.connect(self._reread)
        self._is_writing = False

    @property
    def layer(self) -> QgsVectorLayer | None:
        return QgsProject.instance().mapLayer(self._id)

    @property
    def is_writable(self) -> bool:
        layer = self.layer
        if layer is None or (field := layer.fields().lookupField(self.FIELD)) < 0:
            return False
        can_change = Qgis.VectorProviderCapability.ChangeAttributeValues
        is_open = not layer.readOnly() and layer.dataProvider().capabilities() & can_change
        return bool(is_open) and self._fits(layer.fields().at(field))

    def _fits(self, field: QgsField) -> bool:
        return not field.isNumeric()

    def waiting(self) -> list[Entry]:
        return self.still_open(self._entries)

    def why_empty(self) -> str:
        return "All are seen." if self._entries else "No feature of this layer lies on the raster."

    def still_open(self, entries: Iterable[Entry]) -> list[Entry]:
        def is_open(entry: Entry) -> bool:
            said = spelling(str(self._answers.get(entry.feature) or ""))
            return entry.feature in self._answers and said not in (CONFIRMED, REJECTED)

        unanswered = filter(is_open, entries)
        return _outside(unanswered, self._session.marks.all())

    def answer(self, entries: Sequence[Entry], answer: str) -> None:
        self.history.beginMacro("")
        if self.is_writable:
            self._record(entries, answer)
        super().answer(entries, answer)
        self.history.endMacro()

    def _record(self, entries: Sequence[Entry], answer: str) -> None:
        new = {one.feature: answer for one in entries}
        old = {one.feature: self._answers.get(one.feature) for one in entries}
        self.history.do(partial(self._write, new), partial(self._write, old))

    def _write(self, answers: Mapping[int | None, object]) -> None:
        """A layer that is being edited gets them among its edits, and any other at once."""
        if (layer := self.layer) is None:
            return
        is_written, self._is_writing = False, True
        if self.is_writable:
            field = layer.fields().lookupField(self.FIELD)
            changes = {fid: {field: NULL if one is None else one} for fid, one in answers.items()}
            if layer.isEditable():
                layer.beginEditCommand("Review")
                is_written = all(layer.changeAttributeValues(*pair) for pair in changes.items())
                layer.endEditCommand()
            else:
                is_written = layer.dataProvider().changeAttributeValues(changes)
                layer.reload()
            layer.triggerRepaint()
        self._is_writing = False
        if is_written:
            self._answers.update(answers)
        else:
            self._session.failed.emit(
                f"'{layer.name()}' cannot be written to. Save it as a GeoPackage, and review that."
            )
        self._announce()

    def _reread(self) -> None:
        if not self._is_writing:
            self._read()
            self._announce()

    def _read(self) -> None:
        layer, raster = self.layer, self._session.raster
        self._entries, self._answers = [], {}
        if layer is None or raster is None:
            return
        request = QgsFeatureRequest()
        request.setDestinationCrs(raster.crs(), QgsProject.instance().transformContext())
        if layer.fields().lookupField(self.ORDER) >= 0:
            request.addOrderBy(f'to_real("{self.ORDER}")')
        for feature in layer.getFeatures(request):
            self._answers[feature.id()] = value_of(feature, self.FIELD)
            if feature.hasGeometry() and feature.geometry().intersects(raster.extent()):
                self._entries.append(self._entry(feature))

    def _entry(self, feature: QgsFeature) -> Entry:
        outline, classes = feature.geometry(), [*self._session.marks.counts()]
        x, y = outline.pointOnSurface().asPoint()
        peak = value_of(feature, "x"), value_of(feature, "y")
        if all(isinstance(one, float) for one in peak) and outline.contains(*peak):
            x, y = peak
        rank, confidence = value_of(feature, "rank"), value_of(feature, "confidence")
        caption, is_likely = f"#{feature.id() if rank is None else rank}", True
        if isinstance(confidence, float) and 0 <= confidence <= 1:
            caption, is_likely = f"{caption}  {confidence:.0%}", confidence >= LIKELY
        name, own = classes[0] if classes else TARGET, spelling(str(value_of(feature, CLASS)))
        if len(classes) > 1:
            name = next((one for one in classes if spelling(one) == own), name)
            caption = f"{name} {caption}"
        return Entry(outline, x, y, caption, "", name, is_likely, feature.id())


def value_of(feature: QgsFeature, field: str) -> object:
    """Return the value of a field in any letter case, or `None` if it is empty or not there."""
    at = feature.fields().lookupField(field)
    return None if at < 0 else plain_value(feature[at])


def _outside(entries: Iterable[Entry], marks: Iterable[Mark]) -> list[Entry]:
    """Return the entries whose point lies in none of the marks."""
    outlines, index = [one.outline for one in marks], QgsSpatialIndex()
    for at, outline in enumerate(outlines):
        index.addFeature(at, outline.boundingBox())
    return [
        one
        for one in entries
        if not any(
            outlines[at].contains(one.x, one.y)
            for at in index.intersects(one.outline.boundingBox())
        )
    ]
