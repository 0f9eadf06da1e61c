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
from ..core.workflows import live
from .keeping import PRODUCT_FILE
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
            self._fail(str(error))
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
