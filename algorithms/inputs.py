"""One run's parameter values, read as the types that `core` takes."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsRasterLayer,
    QgsVariantUtils,
)

from ..core.data.sources import RasterSource
from ..core.errors import BagsightError
from ..core.io.output import refuse_overwrite
from ..core.progress import Progress
from .layers import files_of, is_table_of, raster_source, read_features

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_PROVIDER = re.compile(r"\w{3,}:")  # such as memory:name, or ogr:dbname=... table=...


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

    def source(self, name: str) -> QgsProcessingFeatureSource:
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise BagsightError(self.algorithm.invalidSourceError(self.parameters, name))
        return source

    def features(self, name: str, field: str = "") -> "GeoDataFrame":
        """Read a vector source in the raster's CRS."""
        crs = self._raster_layer().crs()
        return read_features(self.source(name), field, crs, self.context, self.progress)

    def optional_features(self, name: str) -> "GeoDataFrame | None":
        return self.features(name) if self.is_set(name) else None

    def is_set(self, name: str) -> bool:
        value = self.parameters.get(name)
        return not (QgsVariantUtils.isNull(value) or value == "")

    def sink_file(self, name: str) -> str:
        """Return the file that a layer is to fill, or "" for a temporary layer or a table."""
        destination = self._destination(name)
        is_file = destination != QgsProcessing.TEMPORARY_OUTPUT and not _PROVIDER.match(destination)
        return destination if is_file else ""

    def outputs(self) -> dict[str, str]:
        """Return the path of each file that was asked for. No output may replace an input."""
        paths, layers = {}, self._input_layers()
        for output in self.algorithm.destinationParameterDefinitions():
            name = output.name()
            if output.type() == "sink":
                paths[name] = self.sink_file(name)
                if not paths[name] and any(is_table_of(self._destination(name), x) for x in layers):
                    raise BagsightError(f"{name} would overwrite an input. Name another table.")
            elif output.type() == "fileDestination":
                paths[name] = self.algorithm.parameterAsFileOutput(
                    self.parameters, name, self.context
                )
            else:  # this call also has QGIS load the layer
                paths[name] = self.algorithm.parameterAsOutputLayer(
                    self.parameters, name, self.context
                )
        taken = [self.file(name) for name in self._names_of("file")]
        refuse_overwrite(paths.values(), taken + [f for layer in layers for f in files_of(layer)])
        return {name: path for name, path in paths.items() if path}

    def _destination(self, name: str) -> str:
        """Read a sink's value without the side effects of QGIS's readers, which make the layer."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value, _ = value.valueAsString(self.context.expressionContext())
        return value if isinstance(value, str) else ""

    def _names_of(self, kind: str) -> list[str]:
        return [p.name() for p in self.algorithm.parameterDefinitions() if p.type() == kind]

    def _input_layers(self) -> list[QgsMapLayer]:
        read = self.algorithm.parameterAsVectorLayer
        layers = [read(self.parameters, name, self.context) for name in self._names_of("source")]
        return [self._raster_layer(), *(layer for layer in layers if layer is not None)]

    def _raster_layer(self) -> QgsRasterLayer:
        layer = self.algorithm.parameterAsRasterLayer(self.parameters, "INPUT", self.context)
        if layer is None:
            raise BagsightError(self.algorithm.invalidRasterError(self.parameters, "INPUT"))
        return layer
