"""One run's parameter values, read as the types that `core` takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVariantUtils,
    QgsVectorLayer,
)

from ...core.data.sources import RasterSource
from ...core.errors import BagsightError
from ...core.io.paths import resolved
from .field_files import as_features
from .held_features import Source
from .layers import (
    files_of,
    is_table_of,
    load_raster,
    product_layer,
    raster_source,
    read_features,
    source_of,
)
from .values import as_flag, as_number, evaluated

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from ...core.io.raster.cube import Cube
    from ...core.io.raster.scene import Raster

_PROVIDER = re.compile(r"\w{3,}:")  # such as memory:name, or ogr:dbname=... table=...


@dataclass(frozen=True)
class Inputs:
    """What one run is given, and what it hands back.

    Args:
        algorithm, parameters, context: The run, as Processing describes it.
        opened: Closes the rasters as the run ends.
        figures: The numbers and lists that the algorithm returns beside its outputs.
    """

    algorithm: QgsProcessingAlgorithm
    parameters: dict[str, Any]
    context: QgsProcessingContext
    opened: ExitStack = field(default_factory=ExitStack)
    figures: dict[str, Any] = field(default_factory=dict)
    _layers: dict[str, QgsMapLayer | None] = field(default_factory=dict)  # each is made once
    _sources: dict[str, Source] = field(default_factory=dict)  # likewise

    def __post_init__(self) -> None:
        """Refuse a faulty value before any work, even one that this run would not read."""
        for one in self.algorithm.parameterDefinitions():
            if self.is_set(one.name()) and one.type() in ("number", "boolean"):
                self[one.name()]

    def __getitem__(self, name: str) -> Any:  # noqa: ANN401 (the parameter's own type)
        """Read a flag, a number, a file's path, a text or a choice. An unset number is `None`."""
        one = self.algorithm.parameterDefinition(name)
        if one.type() in ("number", "boolean"):
            value = self._unwrapped(name) if self.is_set(name) else one.defaultValue()
            if one.type() == "boolean":
                return as_flag(one, value or False)
            return None if value is None else as_number(one, value)
        if one.type() == "file":
            return self.algorithm.parameterAsFile(self.parameters, name, self.context)
        # QGIS's own reader of choices would turn a wrong one into the default.
        return self.algorithm.parameterAsString(self.parameters, name, self.context)

    def is_set(self, name: str) -> bool:
        """Whether the algorithm has this parameter, and it was given a value."""
        value = self._unwrapped(name) if self.algorithm.parameterDefinition(name) else None
        return not (QgsVariantUtils.isNull(value) or value == "")

    @cached_property
    def cube(self) -> Cube:
        """The raster with any further dates, opened on first use and kept until the run ends."""
        return self._open(self.raster_layer(), self.raster_layers("DATES"))

    @cached_property
    def more_cubes(self) -> list[Raster]:
        """The further rasters, opened as the first is."""
        from ...core.transfer import NotDates

        cubes: list[Raster] = [cube for _, cube in self.further]
        return NotDates(cubes) if cubes and self["NOT_DATES"] else cubes

    @cached_property
    def further(self) -> list[tuple[QgsRasterLayer, Cube]]:
        """The layer and the cube of each further raster, but for repeats and empty ones."""
        from ...core.workflows.inputs import is_of_use

        if not (layers := self.raster_layers("MORE_INPUTS")):
            return []
        distinct = {resolved(source_of(one)): one for one in layers}
        distinct.pop(resolved(source_of(self.raster_layer())), None)
        opened = ((layer, self._open(layer)) for layer in distinct.values())
        return [(layer, cube) for layer, cube in opened if is_of_use(cube)]

    def _open(self, layer: QgsRasterLayer, dates: Sequence[QgsRasterLayer] = ()) -> Cube:
        from ...core.io.raster.masked import MaskedCube
        from ...core.io.raster.scene import open_cube
        from ...core.transfer import Dates

        holds_spectra = self.algorithm.parameterDefinition("WAVELENGTHS") is not None
        raster: Raster = self._spectral_source(layer) if holds_spectra else raster_source(layer)
        if dates:
            raster = self.opened.enter_context(Dates(raster, map(self._spectral_source, dates)))
        areas, mask = None, None
        if self.is_set("EXCLUDE_AREAS"):
            areas = read_features(self.source("EXCLUDE_AREAS"), layer.crs(), self.context)
        if self.is_set("EXCLUDE_MASK"):
            mask = raster_source(self.raster_layer("EXCLUDE_MASK"))
        if areas is None and mask is None:
            return self.opened.enter_context(open_cube(raster, holds_spectra))
        return self.opened.enter_context(MaskedCube(raster, areas, mask, holds_spectra))

    def _spectral_source(self, layer: QgsRasterLayer) -> RasterSource:
        """The user's wavelengths are those of each raster with as many bands as the first."""
        source = raster_source(layer)
        if layer.bandCount() != self.raster_layer().bandCount():
            return source
        return replace(source, wavelengths=self["WAVELENGTHS"], widths=self["BAND_WIDTHS"])

    def raster_layer(self, name: str = "INPUT") -> QgsRasterLayer:
        """Return the raster of the parameter `name`, as QGIS shows it."""
        if name not in self._layers:
            layer = self.algorithm.parameterAsRasterLayer(self.parameters, name, self.context)
            if layer is None and not self[name]:
                raise BagsightError(self.algorithm.invalidRasterError(self.parameters, name))
            self._layers[name] = self._usable(layer, "" if layer is not None else self[name])
        return self._layers[name]

    def _usable(self, layer: QgsRasterLayer | None, text: str) -> QgsRasterLayer:
        """Return a layer with the raster's bands and place. QGIS's own may lack a product's."""
        if layer is None or not layer.isValid():
            return load_raster(text if layer is None else layer.source(), self.context)
        is_container = layer.providerType() == "gdal" and not (
            layer.crs().isValid() and layer.bandCount()
        )
        product = product_layer(layer.source(), self.context) if is_container else None
        return layer if product is None else product

    def raster_layers(self, name: str) -> list[QgsRasterLayer]:
        """Return the rasters of the parameter `name`. QGIS would skip one that it cannot load."""
        value = self._unwrapped(name) if self.is_set(name) else []
        layers = []
        for one in value if isinstance(value, list) else [value]:
            found = self.algorithm.parameterAsLayerList({name: one}, name, self.context)
            rasters = [layer for layer in found if isinstance(layer, QgsRasterLayer)]
            if rasters:
                layers += [self._usable(layer, "") for layer in rasters]
            else:
                layers.append(load_raster(found[0].source() if found else str(one), self.context))
        return layers

    def source(self, name: str) -> Source:
        """Return the features of the parameter `name`, with any selection or filter applied."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise BagsightError(self.algorithm.invalidSourceError(self.parameters, name))
        if name not in self._sources:
            layer = self.vector_layer(name)
            self._sources[name] = as_features(source, layer, self.context, self.is_narrowed(name))
        return self._sources[name]

    def is_narrowed(self, name: str) -> bool:
        """Whether the run takes only a selection, a filtered part or the start of a layer."""
        value = self.parameters.get(name)
        return isinstance(value, QgsProcessingFeatureSourceDefinition) and bool(
            value.selectedFeaturesOnly or value.filterExpression or value.featureLimit >= 0
        )

    def vector_layer(self, name: str) -> QgsVectorLayer | None:
        """Return the whole layer behind the parameter `name`, if there is one."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):  # as for selected features
            value = value.source
        return self.algorithm.parameterAsVectorLayer({name: value}, name, self.context)

    def features(self, name: str) -> GeoDataFrame:
        """Read the features of the parameter `name` in the raster's CRS."""
        return read_features(self.source(name), self.raster_layer().crs(), self.context)

    def optional_features(self, name: str) -> GeoDataFrame | None:
        """Read the features of the parameter `name`, if it is set."""
        return self.features(name) if self.is_set(name) else None

    @cached_property
    def destinations(self) -> dict[str, str]:
        """The path of each file that was asked for, and of each layer once it is written."""
        outputs = self.algorithm.destinationParameterDefinitions()
        paths = {o.name(): self._path(o.name(), o.type()) for o in outputs if self.is_set(o.name())}
        return {name: path for name, path in paths.items() if path}

    def is_unnamed(self, name: str) -> bool:
        """Whether the output `name` is a temporary one, whose file QGIS names."""
        return bool(self._unwrapped(name) == QgsProcessing.TEMPORARY_OUTPUT)

    def redirect(self, name: str, path: str) -> None:
        """Send an output to another path, and have QGIS load it from there."""
        loads = self.context.layersToLoadOnCompletion()
        old = self.destinations[name]
        self.destinations[name] = path
        self.context.setLayersToLoadOnCompletion(
            {path if k == old else k: v for k, v in loads.items()}
        )

    def table(self, name: str) -> str:
        """Return the address of the output `name` if it is a table in a database, else ""."""
        value = str(self._unwrapped(name))
        is_layer = self.algorithm.parameterDefinition(name).type() == "sink"
        is_table = is_layer and _PROVIDER.match(value) and not value.startswith("memory:")
        return value if is_table else ""

    def files(self) -> list[str]:
        """List the files that the run reads, but for the first raster's, which the job lists."""
        files = [self[name] for name in self._names_of("file")]
        files += [name for layer in self._vector_layers() for name in files_of(layer)]
        rasters = [*self.raster_layers("MORE_INPUTS"), *self.raster_layers("DATES")]
        return files + [name for layer in rasters for name in files_of(layer)]

    def _unwrapped(self, name: str) -> object:
        parameter = self.algorithm.parameterDefinition(name)
        return evaluated(parameter, self.parameters.get(name), self.context)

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

    def _vector_layers(self) -> list[QgsVectorLayer]:
        layers = [self.vector_layer(name) for name in self._names_of("source")]
        return [layer for layer in layers if layer is not None]
