"""A raster's marks, verdicts and area of interest: ordinary layers, with an undo history."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from geopandas import GeoDataFrame
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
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
from shapely import Geometry, from_wkb

from ..algorithms.common import styles
from ..algorithms.common.layers import geometry_of, read_features
from ..core import log
from ..core.data import style
from ..core.data.sources import BACKGROUND, CLASS, CONFIRMED, REVIEW
from ..core.workflows import live
from .history import History
from .keeping import RASTER, ROLE, keep
from .setup import Setup

MARKS, VERDICTS, AREA = "Marks", "Verdicts", "Area"
LOOKS = {MARKS: styles.panel_marks, VERDICTS: styles.panel_verdicts, AREA: styles.panel_area}


class Mark(NamedTuple):
    """The pixels in an outline, their class, any verdict, and the layer that holds them."""

    outline: QgsGeometry
    name: str
    review: str | None = None
    role: str = MARKS

    @property
    def is_positive(self) -> bool:
        if self.role == VERDICTS:
            return self.review == CONFIRMED
        return self.name not in (BACKGROUND, "")

    def is_like(self, other: Mark) -> bool:
        is_same = (self.name, self.review, self.role) == (other.name, other.review, other.role)
        return is_same and self.outline.equals(other.outline)


def outline_of(shape: Geometry) -> QgsGeometry:
    outline = geometry_of(shape)
    outline.convertToMultiType()
    return outline


def shape_of(outline: QgsGeometry) -> Geometry:
    return from_wkb(bytes(QgsGeometry(outline.constGet().segmentize()).asWkb()))


def layer_of(role: str, raster: str) -> QgsVectorLayer | None:
    """Return the layer that has a role for the raster with an id."""
    for layer in QgsProject.instance().mapLayers().values():
        if (layer.customProperty(ROLE), layer.customProperty(RASTER)) == (role, raster):
            return layer
    return None


def raster_of(marks: QgsMapLayer) -> QgsRasterLayer | None:
    return QgsProject.instance().mapLayer(marks.customProperty(RASTER))


def marked_on(raster: str, crs: QgsCoordinateReferenceSystem, of_cover: bool) -> live.Marked:
    """Copy the marks of the raster with an id for a task. Verdicts are only ever of targets."""
    marks = features_of(layer_of(MARKS, raster), crs)
    return live.Marked(marks, None if of_cover else features_of(layer_of(VERDICTS, raster), crs))


def features_of(
    layer: QgsVectorLayer | None, crs: QgsCoordinateReferenceSystem
) -> GeoDataFrame | None:
    if layer is None or not layer.featureCount():
        return None
    context = processing_context()
    with log.held_back():
        return read_features(QgsProcessingFeatureSource(layer, context), crs, context)


class Marks(QObject):
    """One raster's marks. Their layers are looked up at each use, as the user may remove them."""

    changed = pyqtSignal(str)  # with the role of the layer, which for the setup is `MARKS`

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.history = History(self)
        self.setup = Setup()
        self._project = QgsProject.instance()
        self._raster = ""  # its layer's id
        self._known: dict[str, str] = {}  # the roles of the layers that are watched, by their ids
        self._styled: object = None  # the colours in which the marks are drawn
        self._project.layersAdded.connect(self._watch)
        self._project.layersRemoved.connect(self._lose)
        self._teaching: list[str] = []  # the ids of the carried rasters that are there
        self._project.layersAdded.connect(self._follow_carried)
        self._project.layersRemoved.connect(self._follow_carried)

    def follow(self, raster: QgsRasterLayer | None) -> None:
        """Turn to the marks of another raster."""
        self._raster = raster.id() if raster else ""
        self.setup = Setup.of(self.layer(MARKS))
        self._styled = self._colours_to_draw()
        self._teaching = self._carried_rasters()
        self.history.clear()
        self._watch([*self._project.mapLayers().values()])

    def layer(self, role: str) -> QgsVectorLayer | None:
        return layer_of(role, self._raster)

    def set_up(self, setup: Setup) -> None:
        if setup != self.setup:
            self.setup = setup
            self._teaching = self._carried_rasters()
            setup.store(self._needed(MARKS))
            self._project.setDirty(True)
            self._announce(MARKS)

    def all(self) -> list[Mark]:
        """Return the marks and the verdicts."""
        return [*self.of(MARKS).values(), *self.of(VERDICTS).values()]

    @property
    def area(self) -> Geometry | None:
        """The area of interest in the raster's CRS, if there is one."""
        outlines = [one.outline.makeValid() for one in self.of(AREA).values()]
        area = QgsGeometry.unaryUnion(outlines)
        return None if area.isEmpty() else shape_of(area)

    def carried(self) -> list[QgsVectorLayer]:
        """Return the layers of other rasters' marks that teach too."""
        return [one for one in map(self._project.mapLayer, self.setup.carried) if one is not None]

    def others(self) -> list[QgsVectorLayer]:
        """Return the layers of marks that could be carried here, since their rasters are there."""
        return [
            one
            for one in self._project.mapLayers().values()
            if one.customProperty(ROLE) == MARKS
            and one.customProperty(RASTER) != self._raster
            and raster_of(one) is not None
            and one.featureCount()
        ]

    def counts(self) -> Counter[str]:
        """Count each class's marks, carried ones too, in the order in which they were made."""
        layers = [one for one in (*self.carried(), self.layer(MARKS)) if _is_whole(one)]
        names = (feature[CLASS] or "" for layer in layers for feature in layer.getFeatures())
        return Counter(name for name in names if name not in (BACKGROUND, ""))

    def colours(self, names: Iterable[str]) -> dict[str, str]:
        """Return the colours that some classes will have in the finished map, or list."""
        colours_of = style.class_colours if self.setup.of_cover else style.mark_colours
        ordered = sorted(names)
        return dict(zip(ordered, colours_of(ordered)))

    def edit(
        self, added: Sequence[Mark] = (), removed: Sequence[Mark] = (), raster: str = ""
    ) -> None:
        """Make a change that can be undone, here or on the raster with an id."""
        if added or removed:
            apply = partial(self._apply, raster=raster or self._raster)
            self.history.do(partial(apply, added, removed), partial(apply, removed, added))

    def rename(self, old: str, new: str) -> None:
        """Rename a class on every raster that learns with this one, or it would fall into two."""
        for raster in self._campaign():
            every = [*self.of(MARKS, raster).values(), *self.of(VERDICTS, raster).values()]
            own = [one for one in every if one.name == old]
            self.edit([one._replace(name=new) for one in own], own, raster)

    def _campaign(self) -> set[str]:
        """Return the ids of this raster and of all that carried marks link to it, either way."""
        links = []
        for layer in self._project.mapLayers().values():
            if layer.customProperty(ROLE) == MARKS:
                group = [layer, *map(self._project.mapLayer, Setup.of(layer).carried)]
                links.append({one.customProperty(RASTER) for one in group if one is not None})
        linked = {self._raster}
        for _ in links:
            linked = linked.union(*(one for one in links if one & linked))
        return linked

    def _apply(self, added: Sequence[Mark], removed: Sequence[Mark], raster: str) -> None:
        for role in {mark.role for mark in (*added, *removed)}:
            layer = self._needed(role) if raster == self._raster else layer_of(role, raster)
            if layer is None:
                continue
            present, provider = self.of(role, raster), layer.dataProvider()
            new = [mark for mark in added if mark.role == role]
            for mark in removed:
                if alike := [fid for fid, one in present.items() if one.is_like(mark)]:
                    newest = alike[-1]
                    del present[newest]
                    # A renamed mark keeps its place, on which the keys and the folds depend.
                    if new and new[0].is_like(mark._replace(name=new[0].name)):
                        field = provider.fields().lookupField(CLASS)
                        provider.changeAttributeValues({newest: {field: new.pop(0).name}})
                    else:
                        provider.deleteFeatures([newest])
            provider.addFeatures([_feature(layer, mark) for mark in new])
            layer.updateExtents()
            keep(layer)
            layer.triggerRepaint()
            self._project.setDirty(True)
            self._announce(role)

    def flag(self, ids: Iterable[object]) -> None:
        """Draw the marks with these ids as doubtful."""
        if (layer := self.layer(MARKS)) is not None:
            QgsExpressionContextUtils.setLayerVariable(
                layer, styles.DOUBTFUL_IDS, ",".join(map(str, ids))
            )
            layer.triggerRepaint()

    def of(self, role: str, raster: str = "") -> dict[int, Mark]:
        """Return what a role's layer holds, here or on the raster with an id, by feature."""
        layer = layer_of(role, raster or self._raster)
        if layer is None or not _is_whole(layer):
            return {}
        request = QgsFeatureRequest()
        if (under := raster_of(layer)) is not None:
            request.setDestinationCrs(under.crs(), self._project.transformContext())
        return {
            one.id(): Mark(one.geometry(), one[CLASS] or "", one[REVIEW] or None, role)
            for one in layer.getFeatures(request)
        }

    def _colours_to_draw(self) -> dict[str, str] | None:
        return self.colours(self.counts()) if self.setup.of_cover else None

    def _announce(self, role: str) -> None:
        colours = self._colours_to_draw()
        if (layer := self.layer(MARKS)) is not None and colours != self._styled:
            self._styled = colours
            styles.panel_marks(layer, colours)
            layer.emitStyleChanged()
            layer.triggerRepaint()
        self.changed.emit(role)

    def _needed(self, role: str) -> QgsVectorLayer:
        """Return the layer of a role, which is made if there is none."""
        if (layer := self.layer(role)) is not None:
            return layer
        raster = self._project.mapLayer(self._raster)
        options = QgsVectorLayer.LayerOptions()
        options.skipCrsValidation = True
        fields = f"MultiPolygon?crs=&field={CLASS}:string&field={REVIEW}:string"
        layer = QgsVectorLayer(fields, f"{role} ({raster.name()})", "memory", options)
        layer.setCrs(raster.crs())
        for key, value in {ROLE: role, RASTER: self._raster, "skipMemoryLayersCheck": 1}.items():
            layer.setCustomProperty(key, value)
        LOOKS[role](layer)
        if role == MARKS:
            self.setup.store(layer)
            self._styled = None
        self._project.addMapLayer(layer, False)
        self._project.layerTreeRoot().insertLayer(0, layer).setExpanded(False)
        return layer

    def _watch(self, layers: list[QgsMapLayer]) -> None:
        for layer in layers:
            if (role := layer.customProperty(ROLE)) and layer.id() not in self._known:
                self._known[layer.id()] = role
                layer.layerModified.connect(self._edited)
                layer.afterCommitChanges.connect(self._edited)
                layer.afterRollBack.connect(self._edited)

    def _edited(self) -> None:
        layer: QgsMapLayer = self.sender()
        if layer.customProperty(RASTER) == self._raster:
            self._announce(layer.customProperty(ROLE))

    def _carried_rasters(self) -> list[str]:
        return [one.id() for one in map(raster_of, self.carried()) if one is not None]

    def _follow_carried(self) -> None:
        if (present := self._carried_rasters()) != self._teaching:
            self._teaching = present
            self.history.clear()
            self.changed.emit(MARKS)

    def _lose(self, ids: list[str]) -> None:
        for role in {self._known.pop(one) for one in ids if one in self._known}:
            self.history.clear()
            self.changed.emit(role)


def _is_whole(layer: QgsVectorLayer | None) -> bool:
    return layer is not None and {CLASS, REVIEW} <= {*layer.fields().names()}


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
