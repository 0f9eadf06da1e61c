"""A sample from "Draw a sample to check" in the gallery, and the estimate that its answers give."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import pyqtSignal

from ..algorithms.common.layers import raster_source
from ..core.data.sample import ANSWER, POINT, STRATUM, UNSURE, Ranks, offered_answers
from ..core.data.style import NO_CLASS
from ..core.errors import BagsightError
from ..core.workflows import live
from .history import History
from .marks import features_of
from .queues import Choice, Entry, LayerQueue, value_of
from .session import Session
from .tasks import Lane

MOST_COUNTED = 5  # targets in a cell that have a button; the attribute table takes more


def is_sample(layer: QgsVectorLayer) -> bool:
    return all(layer.fields().lookupField(name) >= 0 for name in (POINT, ANSWER, STRATUM))


class SampleQueue(LayerQueue):
    """Shows the points in their order, and nothing of what the map says of them."""

    FIELD, ORDER = ANSWER, POINT
    estimated = pyqtSignal(str, list)  # a line, and any further ones

    def __init__(self, session: Session, layer: QgsVectorLayer, lane: Lane) -> None:
        strata = [*map(str, layer.uniqueValues(layer.fields().lookupField(STRATUM)))]
        self.is_count = any(map(Ranks.parse, strata))
        self._cells = _cells_of(layer, session) if self.is_count else {}
        super().__init__(session, layer)
        self._strata, self._lane = strata, lane
        self.history = History()  # or undoing a mark would take an answer back unseen
        self.map_id = ""  # of the map that it was drawn from, once that is known
        self.changed.connect(self.estimate)

    def choices(self, classes: Sequence[str]) -> list[Choice]:
        return _choices(self._strata, self.is_count, [*classes])

    def _fits(self, field: QgsField) -> bool:
        return self.is_count or not field.isNumeric()

    @property
    def has_cells(self) -> bool:
        return bool(self._cells)

    @property
    def progress(self) -> str:
        answered = len([one for one in self._answers.values() if one not in (None, "")])
        return f"{answered:,} of {len(self._answers):,} points are checked."

    def still_open(self, entries: Iterable[Entry]) -> list[Entry]:
        return [one for one in entries if self._answers.get(one.feature, "gone") in (None, "")]

    def answer(self, entries: Sequence[Entry], answer: str) -> None:
        self._record(entries, answer)

    def estimate(self) -> None:
        project, raster = QgsProject.instance(), self._session.raster
        if (layer := self.layer) is None or raster is None:
            return
        if all(one in (None, "", UNSURE) for one in self._answers.values()):
            self._lane.cancel()
            self.estimated.emit("No estimate yet", [])
            return
        maps = [project.mapLayer(self.map_id)]
        if maps[0] is None:
            layers = project.layerTreeRoot().layerOrder()
            maps = [one for one in layers if one.providerType() == "gdal" and one.isValid()]
        ids, sources = [one.id() for one in maps], [*map(raster_source, maps)]
        sample = features_of(layer, raster.crs())

        def work() -> tuple[str, str, list[str]]:
            try:
                at = live.map_of(sample, sources)
                return ids[at], *live.estimate_so_far(sources[at], sample)
            except BagsightError as error:  # which more answers may well put right
                return "", "No estimate yet", [str(error)]

        def done(found: tuple[str, str, list[str]]) -> None:
            self.map_id, headline, lines = found
            self.estimated.emit(headline, lines)

        self._lane.start(work, done)

    def _entry(self, feature: QgsFeature) -> Entry:
        point, number = feature.geometry().centroid(), value_of(feature, POINT)
        outline = self._cells.get(number, point)
        x, y = point.asPoint()
        return Entry(outline, x, y, f"point {number}", feature=feature.id(), is_cell=True)


def _choices(strata: list[str], is_count: bool, marked: list[str]) -> list[Choice]:
    """The classes that are `marked` keep their order, and so their keys."""
    unsure = Choice("U", "Unsure", UNSURE)
    if is_count:
        few = [Choice(str(k), str(k), str(k)) for k in range(2, MOST_COUNTED + 1)]
        return [Choice("Y", "One", "1"), Choice("N", "None", "0"), unsure, *few]
    names = [one for one in offered_answers(strata) if one not in (NO_CLASS, UNSURE)]
    names = [*dict.fromkeys([*(one for one in marked if one in names), *names])]
    classes = [Choice(str(k) if k < 10 else "", name, name) for k, name in enumerate(names, 1)]
    return [*classes, Choice("0", NO_CLASS, NO_CLASS), unsure]


def _cells_of(sample: QgsVectorLayer, session: Session) -> dict[object, QgsGeometry]:
    """Return each point's cell by its number, from any layer of the project that holds them all."""
    project, request = QgsProject.instance(), QgsFeatureRequest()
    if session.raster is not None:
        request.setDestinationCrs(session.raster.crs(), project.transformContext())
    points = {value_of(one, POINT): one.geometry() for one in sample.getFeatures(request)}
    for layer in project.mapLayers().values():
        is_vector = layer.type() == Qgis.LayerType.Vector
        is_numbered = is_vector and layer.fields().lookupField(POINT) >= 0
        if is_numbered and layer.geometryType() == Qgis.GeometryType.Polygon:
            cells = {value_of(one, POINT): one.geometry() for one in layer.getFeatures(request)}
            if all(k in cells and cells[k].intersects(point) for k, point in points.items()):
                return cells
    return {}
