"""Making a raster to work on: the example scene, a sensor's product, or a file that is dropped."""

from __future__ import annotations

from functools import partial
from itertools import chain, count
from pathlib import Path

from qgis.core import QgsApplication, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.common.layers import load_raster
from ..core.credentials import without_secrets
from ..core.errors import BagsightError
from ..core.io.paths import resolved
from ..core.workflows import live
from .keeping import PRODUCT_FILE, file_of, marked_rasters
from .marks import processing_context
from .runs import Ending, Runner, loaded
from .tasks import Lane


class Opener(QObject):
    """Opens one file at a time, in the order in which they were given."""

    opened = pyqtSignal(object)  # the raster's layer
    failed = pyqtSignal(str)
    changed = pyqtSignal()  # whether it is busy

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._runner, self._lane = Runner(self), Lane(self)
        self._waiting: list[str] = []
        self._lane.failed.connect(self._fail)

    @property
    def is_busy(self) -> bool:
        return self._runner.is_busy or self._lane.is_busy

    def close(self) -> None:
        self._lane.close()
        self._runner.close()

    def make_example(self) -> None:
        outputs = {
            "OUTPUT": loaded(_in_profile("Example scene.tif"), "Example scene"),
            "OUTPUT_BAGS": loaded(_in_profile("GPS points.gpkg"), "GPS points"),
        }
        self._runner.start("examplescene", outputs, partial(self._made, ""))
        self.changed.emit()

    def open(self, path: str) -> None:
        """Make a layer of a product or of a plain raster."""
        self._waiting.append(path)
        self._next()

    def _next(self) -> None:
        if self._waiting and not self.is_busy:
            path = self._waiting.pop(0)
            if (layer := _already_open(path)) is not None:
                self.opened.emit(layer)
                self._next()
            else:
                self._lane.start(partial(live.is_product, path), partial(self._open, path))
        self.changed.emit()

    def _open(self, path: str, is_product: bool) -> None:
        name = Path(path).parent.stem if Path(path).stem.startswith("MTD_") else Path(path).stem
        if is_product:
            name = _unused(name)
            output = loaded(_in_profile(f"{name}.vrt"), name)
            parameters = {"INPUT": path, "OUTPUT": output}
            self._runner.start("importproduct", parameters, partial(self._made, path))
            return
        context = processing_context()  # which owns the first layer
        try:
            layer = load_raster(path, context).clone()
        except BagsightError as error:
            self._fail(f"The panel takes a raster, a product or a model. {error}")
            return
        layer.setName(name)
        self.opened.emit(QgsProject.instance().addMapLayer(layer))
        self._next()

    def _made(self, product: str, ending: Ending) -> None:
        for layer in ending.layers:
            if isinstance(layer, QgsRasterLayer):
                if product:
                    layer.setCustomProperty(PRODUCT_FILE, without_secrets(product))
                self.opened.emit(layer)
        if said := " ".join([ending.error, *ending.warnings]).strip():
            self.failed.emit(said)
        self._next()

    def _fail(self, error: str) -> None:
        self.failed.emit(error)
        self._next()


def _already_open(path: str) -> QgsRasterLayer | None:
    """Return any layer of a file that has marks, or that the panel made of a product."""
    layers = QgsProject.instance().mapLayers().values()
    marked = marked_rasters(QgsProject.instance())
    rasters = (one for one in layers if one.providerType() == "gdal" and one.isValid())
    # QGIS's own layer of a product's file may lack its bands, or its place on the map.
    whole = (one for one in rasters if one.id() in marked or one.customProperty(PRODUCT_FILE))
    return next((one for one in whole if file_of(one) == resolved(path)), None)


def _in_profile(name: str) -> Path:
    """Return a path in the user's profile, where a saved project will find the file again."""
    return Path(QgsApplication.qgisSettingsDirPath(), "bagsight", name)


def _unused(name: str) -> str:
    """Number a product's name, if a raster that the panel has made has it already."""
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(
        one
        for one in names
        if not (_in_profile(f"{one}.vrt").exists() or _in_profile(f"{one}.tif").exists())
    )
