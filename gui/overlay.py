"""The live map and its rings, drawn just above the raster, and so under the marks."""

from __future__ import annotations

from uuid import uuid4

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtGui import QColor

from ..algorithms.common.styles import panel_rings
from ..core.data import style
from ..core.data.sources import CLASS
from ..core.workflows import live
from .runs import RESULT_OF
from .session import Session

LEVELS = 256  # of colour
KEPT_FILES = 3  # since QGIS may still be drawing the last one


class Overlay(QObject):
    """Two layers that only the map knows, so they are neither listed nor saved with the project.

    They give way to a finished result, for as long as that is switched on.
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._canvas = session, session.canvas
        self.preview: live.Preview | None = None
        self.rings: list[tuple[float, float, str]] = []  # the place and the class of each
        self._amount = 0.5
        self._hiders: set[str] = set()
        self._picture: QgsRasterLayer | None = None
        self._ringed: QgsVectorLayer | None = None
        self._files: list[str] = []
        self._inserted: list[QgsMapLayer] = []
        session.previewed.connect(self._show_preview)
        session.summed.connect(self._ring)
        self._canvas.layersChanged.connect(self._insert)

    @property
    def is_shown(self) -> bool:
        return bool(self._inserted)

    def hide_for(self, reason: str, is_hidden: bool) -> None:
        """Hide it for as long as any reason holds."""
        self._hiders = self._hiders | {reason} if is_hidden else self._hiders - {reason}
        self._insert()

    def show_amount(self, amount: float) -> None:
        """Set, from 0 to 1, how faint a target still shows, or how solid the classes are."""
        self._amount = amount
        self._show_preview(self.preview)

    def close(self) -> None:
        self.hide_for("closed", True)
        self._canvas.layersChanged.disconnect(self._insert)
        self._canvas.stopRendering()
        self._picture = self._ringed = None
        for path in self._files:
            gdal.Unlink(path)

    def _show_preview(self, preview: live.Preview | None) -> None:
        self.preview, self._picture = preview, None
        if preview is not None and (workspace := self._session.workspace) is not None:
            levels = (np.nan_to_num(preview.heights).clip(0, 1) * (LEVELS - 1)).astype(np.uint8)
            table = _colour_table(preview, self._amount)
            self._files.append(f"/vsimem/bagsight-{uuid4().hex}.tif")
            _write(self._files[-1], table[preview.classes, levels], preview.placing(workspace))
            options = QgsRasterLayer.LayerOptions(loadDefaultStyle=False)
            options.skipCrsValidation = True
            self._picture = layer = QgsRasterLayer(self._files[-1], "Live map", "gdal", options)
            layer.setRenderer(QgsMultiBandColorRenderer(layer.dataProvider(), 1, 2, 3))
            layer.renderer().setAlphaBand(layer.bandCount())
        self._insert()
        while len(self._files) > KEPT_FILES:
            gdal.Unlink(self._files.pop(0))

    def _ring(self) -> None:
        listing, lesson = self._session.listing, self._session.lesson
        rings = [(one.x, one.y, one.name) for one in listing.likely] if listing else []
        if rings == self.rings:
            return
        self.rings, self._ringed = rings, None
        if rings and lesson is not None:
            options = QgsVectorLayer.LayerOptions()
            options.skipCrsValidation = True
            layer = QgsVectorLayer(f"Point?crs=&field={CLASS}:string", "Rings", "memory", options)
            features = [QgsFeature(layer.fields()) for _ in rings]
            for feature, (x, y, name) in zip(features, rings):
                feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
                feature[CLASS] = name
            layer.dataProvider().addFeatures(features)
            panel_rings(layer, lesson.names)
            self._ringed = layer
        self._insert()

    def _insert(self) -> None:
        """Put the two into the map's layers, from which QGIS drops them at each change."""
        raster, shown = self._session.raster, self._canvas.layers()
        layers = [one for one in shown if one not in self._inserted]
        own = []
        if raster is not None and not self._hiders:
            is_finished = any(one.customProperty(RESULT_OF) == raster.id() for one in layers)
            own = [one for one in (self._ringed, self._picture) if one is not None]
            own = [] if is_finished else own
            order = QgsProject.instance().layerTreeRoot().layerOrder()
            above = order[: order.index(raster)] if raster in order else []
            at = len([one for one in layers if one in above])
            layers[at:at] = own
            for layer in own:
                layer.setCrs(raster.crs())
                layer.setFlags(QgsMapLayer.LayerFlag.Private)
        # The old ones must outlive the change.
        old, self._inserted = self._inserted, own
        if layers != shown:
            self._canvas.setLayers(layers)
        del old


def _write(path: str, rgba: np.ndarray, placing: tuple[float, ...]) -> None:
    """Write through QGIS's own GDAL, whose files in memory rasterio's may not share."""
    rows, columns = rgba.shape[:2]
    options = ["PHOTOMETRIC=RGB", "ALPHA=YES"]
    file = gdal.GetDriverByName("GTiff").Create(path, columns, rows, 4, gdal.GDT_Byte, options)
    file.SetGeoTransform(placing)
    steps = {"buf_pixel_space": 4, "buf_line_space": 4 * columns, "buf_band_space": 1}
    file.WriteRaster(0, 0, columns, rows, rgba.tobytes(), **steps)
    file.FlushCache()


def _colour_table(preview: live.Preview, amount: float) -> np.ndarray:
    """Return RGBA by class and level, in the finished map's colours."""
    names, heights = preview.names, np.linspace(0, 1, LEVELS)[:, None]
    above = ((heights - (1 - amount)) / max(amount, 1e-6)).clip(0, 1)
    if preview.of_cover:
        ends = [(colour, colour) for colour in style.class_colours(names)]
        opacity = np.where(heights > 0, 255 * amount**0.75, 0)
    else:
        ends = [style.RAMP[2:]] if len(names) == 1 else [(c, c) for c in style.mark_colours(names)]
        opacity = np.where(above > 0, 150 + 105 * above, 0)
    rgb = np.array([[QColor(name).getRgb()[:3] for name in pair] for pair in ends])
    colours = rgb[:, :1] * (1 - above) + rgb[:, 1:] * above
    opacities = np.broadcast_to(opacity, (len(ends), LEVELS, 1))
    return np.concatenate([colours, opacities], axis=-1).astype(np.uint8)
