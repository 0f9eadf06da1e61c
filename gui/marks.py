"""A raster's marks and verdicts: two ordinary layers, with an undo history."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from geopandas import GeoDataFrame
from qgis.core import (
    Qgis,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QUndoCommand, QUndoStack
from shapely import Geometry

from ..algorithms.common import styles
from ..algorithms.common.layers import geometry_of, read_features
from ..core.data.sources import BACKGROUND, CLASS, REVIEW, Labels
from .keeping import RASTER, ROLE, keep

MARKS, VERDICTS = "Marks", "Verdicts"
LOOKS = {MARKS: styles.panel_marks, VERDICTS: styles.panel_verdicts}


class Mark(NamedTuple):
    """The pixels in an outline, their class, any verdict, and the layer that holds them."""

    outline: QgsGeometry
    name: str
    review: str | None = None
    role: str = MARKS

    def is_like(self, other: Mark) -> bool:
        is_same = (self.name, self.review, self.role) == (other.name, other.review, other.role)
        return is_same and self.outline.equals(other.outline)


def outline_of(shape: Geometry) -> QgsGeometry:
    outline = geometry_of(shape)
    outline.convertToMultiType()
    return outline


class _Edit(QUndoCommand):
    def __init__(self, marks: Marks, added: Sequence[Mark], removed: Sequence[Mark]) -> None:
        super().__init__()
        self._marks, self._added, self._removed = marks, added, removed

    def redo(self) -> None:
        self._marks.apply(self._added, self._removed)

    def undo(self) -> None:
        self._marks.apply(self._removed, self._added)


class Marks(QObject):
    """One raster's marks. Their layers are looked up at each use, as the user may remove them."""

    changed = pyqtSignal(str)  # with the role of the layer

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self._project = QgsProject.instance()
        self._raster = ""  # its layer's id
        self._known: dict[str, str] = {}  # the roles of the layers that are watched, by their ids
        self._project.layersAdded.connect(self._watch)
        self._project.layersRemoved.connect(self._lose)

    def follow(self, raster: QgsRasterLayer | None) -> None:
        """Turn to the marks of another raster."""
        self._raster = raster.id() if raster else ""
        self.history.clear()
        self._watch([*self._project.mapLayers().values()])

    def layer(self, role: str) -> QgsVectorLayer | None:
        for layer in self._project.mapLayers().values():
            if (layer.customProperty(ROLE), layer.customProperty(RASTER)) == (role, self._raster):
                return layer
        return None

    def all(self) -> list[Mark]:
        return [mark for role in LOOKS for mark in self._by_id(role).values()]

    def names(self) -> list[str]:
        """Return the classes that are marked."""
        return sorted({mark.name for mark in self._by_id(MARKS).values()} - {BACKGROUND, ""})

    def labels(self) -> Labels | None:
        """Return a copy of the marks and verdicts for a task, or `None` if no target is marked."""
        if not self.names():
            return None
        marks, verdicts = self._features(MARKS), self._features(VERDICTS)
        return Labels(marks, CLASS, position_error=0, reviewed=verdicts)

    def _features(self, role: str) -> GeoDataFrame | None:
        layer = self.layer(role)
        if layer is None or not layer.featureCount():
            return None
        context = processing_context()
        crs = self._project.mapLayer(self._raster).crs()
        return read_features(QgsProcessingFeatureSource(layer, context), crs, context)

    def edit(self, added: Sequence[Mark] = (), removed: Sequence[Mark] = ()) -> None:
        """Make a change that can be undone."""
        if added or removed:
            self.history.push(_Edit(self, added, removed))

    def apply(self, added: Sequence[Mark], removed: Sequence[Mark]) -> None:
        for role in {mark.role for mark in (*added, *removed)}:
            layer = self.layer(role)
            if layer is None:
                layer = self._create(role)
            present = self._by_id(role)
            for mark in removed:
                if alike := [fid for fid, one in present.items() if one.is_like(mark)]:
                    newest = alike[-1]
                    layer.dataProvider().deleteFeatures([newest])
                    del present[newest]
            layer.dataProvider().addFeatures(
                [_feature(layer, mark) for mark in added if mark.role == role]
            )
            layer.updateExtents()
            keep(layer)
            layer.triggerRepaint()
            self._project.setDirty(True)
            self.changed.emit(role)

    def flag(self, ids: Iterable[object]) -> None:
        """Draw the marks with these ids as doubtful."""
        if (layer := self.layer(MARKS)) is not None:
            QgsExpressionContextUtils.setLayerVariable(
                layer, styles.DOUBTFUL_IDS, ",".join(map(str, ids))
            )
            layer.triggerRepaint()

    def _by_id(self, role: str) -> dict[int, Mark]:
        layer = self.layer(role)
        if layer is None or not {CLASS, REVIEW} <= {*layer.fields().names()}:
            return {}
        request = QgsFeatureRequest()
        if (raster := self._project.mapLayer(self._raster)) is not None:
            request.setDestinationCrs(raster.crs(), self._project.transformContext())
        return {
            one.id(): Mark(one.geometry(), one[CLASS] or "", one[REVIEW] or None, role)
            for one in layer.getFeatures(request)
        }

    def _create(self, role: str) -> QgsVectorLayer:
        raster = self._project.mapLayer(self._raster)
        options = QgsVectorLayer.LayerOptions()
        options.skipCrsValidation = True
        fields = f"MultiPolygon?crs=&field={CLASS}:string&field={REVIEW}:string"
        layer = QgsVectorLayer(fields, f"{role} ({raster.name()})", "memory", options)
        layer.setCrs(raster.crs())
        for key, value in {ROLE: role, RASTER: self._raster, "skipMemoryLayersCheck": 1}.items():
            layer.setCustomProperty(key, value)
        LOOKS[role](layer)
        self._project.addMapLayer(layer, False)
        self._project.layerTreeRoot().insertLayer(0, layer)
        return layer

    def _watch(self, layers: list[QgsMapLayer]) -> None:
        for layer in layers:
            if (role := layer.customProperty(ROLE)) and layer.id() not in self._known:
                self._known[layer.id()] = role
                layer.layerModified.connect(self._edited)
                layer.afterCommitChanges.connect(self._edited)
                layer.afterRollBack.connect(self._edited)

    def _edited(self) -> None:
        if self.sender().customProperty(RASTER) == self._raster:
            self.changed.emit(self.sender().customProperty(ROLE))

    def _lose(self, ids: list[str]) -> None:
        for role in [self._known.pop(one) for one in ids if one in self._known]:
            self.history.clear()
            self.changed.emit(role)


def _feature(layer: QgsVectorLayer, mark: Mark) -> QgsFeature:
    feature = QgsFeature(layer.dataProvider().fields())
    feature.setGeometry(mark.outline)
    feature[CLASS], feature[REVIEW] = mark.name, mark.review
    return feature


def processing_context() -> QgsProcessingContext:
    """Return a context with no project, so that nothing in it can vanish during a run."""
    context = QgsProcessingContext()
    context.setTransformContext(QgsProject.instance().transformContext())
    context.setInvalidGeometryCheck(Qgis.InvalidGeometryCheck.NoCheck)
    return context
