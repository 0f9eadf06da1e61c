"""One run's parameter values, read as the types that `core` takes."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsRasterLayer,
    QgsVariantUtils,
    QgsVectorLayer,
)

from ...core.data.sources import RasterSource
from ...core.errors import BagsightError
from ...core.io.output import refuse_overwrite
from .layers import file_of_table, files_of, is_table_of, load_raster, raster_source, read_features

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_PROVIDER = re.compile(r"\w{3,}:")  # such as memory:name, or ogr:dbname=... table=...


@dataclass(frozen=True)
class Inputs:
    algorithm: QgsProcessingAlgorithm
    parameters: dict[str, Any]
    context: QgsProcessingContext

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
        source = raster_source(self.raster_layer())
        if not self.algorithm.parameterDefinition("WAVELENGTHS"):
            return source
        return replace(
            source, wavelengths=self.text("WAVELENGTHS"), widths=self.text("BAND_WIDTHS")
        )

    def source(self, name: str) -> QgsProcessingFeatureSource:
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise BagsightError(self.algorithm.invalidSourceError(self.parameters, name))
        return source

    def features(self, name: str, field: str = "") -> "GeoDataFrame":
        """Read a vector source in the raster's CRS."""
        crs = self.raster_layer().crs()
        return read_features(self.source(name), field, crs, self.context)

    def optional_features(self, name: str) -> "GeoDataFrame | None":
        return self.features(name) if self.is_set(name) else None

    def is_set(self, name: str) -> bool:
        value = self._unwrapped(name) if self.algorithm.parameterDefinition(name) else None
        return not (QgsVariantUtils.isNull(value) or value == "")

    def _unwrapped(self, name: str) -> object:
        """Batch mode wraps even an output that is skipped."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value, _ = value.value(self.context.expressionContext(), None)
        return value

    def outputs(self) -> dict[str, str]:
        """Return the path of each file that was asked for. No output may replace an input."""
        outputs = self.algorithm.destinationParameterDefinitions()
        paths = {o.name(): self._path(o.name(), o.type()) for o in outputs if self.is_set(o.name())}
        refuse_overwrite(paths.values(), self.files())
        for table in filter(None, map(self.table, paths)):
            refuse_overwrite([file_of_table(table), *paths.values()], [])
        return {name: path for name, path in paths.items() if path}

    def table(self, name: str) -> str:
        """Return an output's address if it is a table in a database or a GeoPackage, else ""."""
        value = str(self._unwrapped(name))
        is_layer = self.algorithm.parameterDefinition(name).type() == "sink"
        return value if is_layer and _PROVIDER.match(value) and value[:7] != "memory:" else ""

    def files(self) -> list[str]:
        """Return the files that the run reads, but for the raster's, which take opening it."""
        files = [self.file(name) for name in self._names_of("file")]
        return files + [name for layer in self._vector_layers() for name in files_of(layer)]

    def _path(self, name: str, kind: str) -> str:
        if kind == "sink":
            return self._sink_path(name)
        read = self.algorithm.parameterAsOutputLayer  # which also has QGIS load the layer
        if kind == "fileDestination":
            read = self.algorithm.parameterAsFileOutput
        return str(read(self.parameters, name, self.context))

    def _sink_path(self, name: str) -> str:
        """Return a layer's file, or "" if it is temporary or a table, without making it."""
        value = self._unwrapped(name)
        if not isinstance(value, str) or value == QgsProcessing.TEMPORARY_OUTPUT:
            return ""
        if not _PROVIDER.match(value):
            return value
        if any(is_table_of(value, layer) for layer in self._vector_layers()):
            raise BagsightError(
                f"The output '{value}' would overwrite an input. Name another table."
            )
        return ""

    def _names_of(self, kind: str) -> list[str]:
        return [p.name() for p in self.algorithm.parameterDefinitions() if p.type() == kind]

    def _vector_layers(self) -> list[QgsMapLayer]:
        layers = [self.vector_layer(name) for name in self._names_of("source")]
        return [layer for layer in layers if layer is not None]

    def vector_layer(self, name: str) -> QgsVectorLayer | None:
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):  # as for selected features
            value = value.source
        return self.algorithm.parameterAsVectorLayer({name: value}, name, self.context)

    def raster_layer(self) -> QgsRasterLayer:
        layer = self.algorithm.parameterAsRasterLayer(self.parameters, "INPUT", self.context)
        if layer is not None and layer.isValid():
            return layer
        if layer is None and not self.text("INPUT"):
            raise BagsightError(self.algorithm.invalidRasterError(self.parameters, "INPUT"))
        return load_raster(self.text("INPUT") if layer is None else layer.source(), self.context)
