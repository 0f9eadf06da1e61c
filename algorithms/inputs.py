"""One run's parameter values, read as the types that `core` takes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsRasterLayer,
    QgsVariantUtils,
)

from ..core.data.sources import RasterSource
from ..core.errors import BagsightError
from ..core.io.output import refuse_overwrite
from ..core.progress import Progress
from .layers import files_of, raster_source, read_features

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Inputs:
    algorithm: QgsProcessingAlgorithm
    parameters: dict[str, Any]
    context: QgsProcessingContext
    progress: Progress

    def text(self, name: str) -> str:
        """Read a text or a choice. QGIS's own reader would turn a wrong choice into the default."""
        return str(self.algorithm.parameterAsString(self.parameters, name, self.context))

    def flag(self, name: str) -> bool:
        return bool(self.algorithm.parameterAsBoolean(self.parameters, name, self.context))

    def number(self, name: str) -> float:
        return float(self.algorithm.parameterAsDouble(self.parameters, name, self.context))

    def optional_number(self, name: str) -> float | None:
        return self.number(name) if self.text(name) else None

    def file(self, name: str) -> str:
        return str(self.algorithm.parameterAsFile(self.parameters, name, self.context))

    def raster(self) -> RasterSource:
        return raster_source(self._raster_layer())

    def features(self, name: str, field: str = "") -> "GeoDataFrame":
        """Read a vector source in the raster's CRS."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise BagsightError(self.algorithm.invalidSourceError(self.parameters, name))
        return read_features(source, field, self._raster_layer().crs(), self.context, self.progress)

    def optional_features(self, name: str) -> "GeoDataFrame | None":
        value = self.parameters.get(name)
        return None if QgsVariantUtils.isNull(value) or value == "" else self.features(name)

    def outputs(self) -> dict[str, str]:
        """Return the path of each output that was asked for; none may be an input's."""
        paths = {}
        for output in self.algorithm.destinationParameterDefinitions():
            read = self.algorithm.parameterAsOutputLayer  # which also has QGIS load the layer
            if output.type() == "fileDestination":
                read = self.algorithm.parameterAsFileOutput
            if path := read(self.parameters, output.name(), self.context):
                paths[output.name()] = path
        refuse_overwrite(paths.values(), self._vector_files())
        return paths

    def _vector_files(self) -> list[str]:
        names = [p.name() for p in self.algorithm.parameterDefinitions() if p.type() == "source"]
        layers = [
            self.algorithm.parameterAsVectorLayer(self.parameters, n, self.context) for n in names
        ]
        return [name for layer in layers if layer is not None for name in files_of(layer)]

    def _raster_layer(self) -> QgsRasterLayer:
        layer = self.algorithm.parameterAsRasterLayer(self.parameters, "INPUT", self.context)
        if layer is None:
            raise BagsightError(self.algorithm.invalidRasterError(self.parameters, "INPUT"))
        return layer
