"""The layer of bags, written so that a failure replaces nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsFeatureRequest,
    QgsProcessingFeatureSource,
    QgsProcessingOutputLayerDefinition,
    QgsProviderMetadata,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

from ..core.errors import BagsightError
from ..core.io.output import refuse_overwrite, staged
from .inputs import Inputs
from .joined_bags import JoinedBags
from .layers import UNCHECKED

if TYPE_CHECKING:
    from pandas import DataFrame

NAME = "OUTPUT_BAGS"


@dataclass(frozen=True)
class BagSink:
    """Where the bags go: to a `temporary` file that stands in for the real one, or else to QGIS."""

    inputs: Inputs
    outputs: dict[str, str]
    temporary: Path | None = None
    taken: tuple[str, ...] = ()  # every file that the run reads

    def write(self, table: "DataFrame") -> None:
        """Copy every bag with its row of the table, and name the layer in `outputs`."""
        algorithm, parameters = self.inputs.algorithm, self.inputs.parameters
        if self.temporary is None:
            self.outputs[NAME], _ = self._copy(table, parameters[NAME])
            return
        _, count = self._copy(table, str(self.temporary))
        self._check(self.temporary, count)
        algorithm.parameterAsOutputLayer(parameters, NAME, self.inputs.context)  # to have it loaded

    def _copy(self, table: "DataFrame", destination: object) -> tuple[str, int]:
        layer = JoinedBags.of(self.inputs, table)
        source = layer.source
        is_geopackage = str(destination).endswith(".gpkg")
        sink, name = self.inputs.algorithm.parameterAsSink(
            {NAME: destination},
            NAME,
            self.inputs.context,
            layer.fields,
            layer.geometry_type,
            source.sourceCrs(),
            createOptions=getattr(self.inputs.parameters[NAME], "createOptions", {}),
            layerOptions=["FID=row_id"] if is_geopackage and _has_unfit_fid(source) else [],
        )
        count = 0
        try:
            for feature in layer.features():
                if self.temporary:  # a cancel would leave half a table in a database
                    self.inputs.progress.check()
                if not sink.addFeature(feature):
                    raise BagsightError(f"Cannot write feature {feature.id()}: {sink.lastError()}")
                count += 1
            if not sink.flushBuffer():
                raise BagsightError(f"Cannot write the bags: {sink.lastError()}")
        finally:
            del sink  # which closes the file
        return str(name), count

    def _check(self, temporary: Path, count: int) -> None:
        """QGIS may rename the file or add others, and hides a failure as it closes them."""
        final = Path(self.outputs[NAME])
        written = sorted(final.with_name(file.name) for file in temporary.parent.iterdir())
        if written and not temporary.exists():
            raise BagsightError(
                f"QGIS does not write a file named '{final.name}'. End it in .gpkg, .shp or "
                "another suffix that its Save dialog offers, in lower case."
            )
        others = [path for name, path in self.outputs.items() if name != NAME]
        refuse_overwrite([*others, *written], self.taken)
        counting = Qgis.SublayerQueryFlag.CountFeatures
        layers = _ogr().querySublayers(str(temporary), counting)
        if not layers or sum(layer.featureCount() for layer in layers) < count:
            raise BagsightError(
                f"Cannot write '{final}': it does not read back with all {count} features. Check "
                "the free space, or use a format that holds any feature, such as .gpkg."
            )


@contextmanager
def bag_sink(inputs: Inputs, outputs: dict[str, str]) -> Iterator[BagSink | None]:
    """Claim OUTPUT_BAGS, if it is asked for, before the work, so that a bad name costs no wait."""
    from ..core.io.scene import open_scene

    path, value = outputs.get(NAME), inputs.parameters.get(NAME)
    if not path:
        yield BagSink(inputs, outputs) if inputs.is_set(NAME) else None
        return
    with open_scene(inputs.raster()) as scene:  # a workflow guards only the files that it writes
        taken = (*scene.files, *inputs.files())
    refuse_overwrite([path], taken)
    if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():  # an append
        yield BagSink(inputs, outputs)
        return
    if not QgsVectorFileWriter.driverForExtension(Path(path).suffix):
        raise BagsightError(f"The name '{path}' must end in a vector format's suffix, like .gpkg.")
    sidecars = _ogr().sidecarFilesForUri(path) if Path(path).exists() else []
    refuse_overwrite(sidecars, taken)
    with staged(path, stale=sidecars) as temporary:
        yield BagSink(inputs, outputs, temporary, taken)


def _has_unfit_fid(source: QgsProcessingFeatureSource) -> bool:
    """Whether a field 'fid', as in a merged layer, cannot serve as a GeoPackage's key."""
    column = source.fields().lookupField("fid")
    if column < 0:
        return False
    values = [f.attribute(column) for f in source.getFeatures(QgsFeatureRequest(), UNCHECKED)]
    return not all(isinstance(value, int) for value in values) or len(set(values)) < len(values)


def _ogr() -> QgsProviderMetadata:
    return QgsProviderRegistry.instance().providerMetadata("ogr")
