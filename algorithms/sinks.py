"""A user's features, written back with new fields."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingFeatureSource,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProviderMetadata,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.errors import BagsightError
from ..core.io.output import refuse_overwrite, staged
from .inputs import Inputs
from .layers import UNCHECKED

if TYPE_CHECKING:
    from pandas import DataFrame

NAME = "OUTPUT_BAGS"
WHOLE_NUMBERS = ("predicted", "pixels")


@dataclass(frozen=True)
class BagSink:
    """Where the bags go: to a `temporary` file that stands in for the real one, or else to QGIS."""

    inputs: Inputs
    outputs: dict[str, str]
    temporary: Path | None = None
    taken: tuple[str, ...] = ()  # every file that the run reads

    def write(self, table: "DataFrame") -> None:
        """Copy every feature of BAGS with its row of the table, and name the layer in `outputs`."""
        algorithm, parameters = self.inputs.algorithm, self.inputs.parameters
        if self.temporary is None:
            self.outputs[NAME], _ = self._copy(table, parameters[NAME])
            return
        _, count = self._copy(table, str(self.temporary))
        self._check(self.temporary, count)
        algorithm.parameterAsOutputLayer(parameters, NAME, self.inputs.context)  # to have it loaded

    def _copy(self, table: "DataFrame", destination: object) -> tuple[str, int]:
        source = self.inputs.source("BAGS")
        fields = self._fields(source.fields(), list(table.columns))
        is_geopackage = str(destination).endswith(".gpkg")
        sink, name = self.inputs.algorithm.parameterAsSink(
            {NAME: destination},
            NAME,
            self.inputs.context,
            fields,
            source.wkbType(),
            source.sourceCrs(),
            createOptions=getattr(self.inputs.parameters[NAME], "createOptions", {}),
            layerOptions=["FID=row_id"] if is_geopackage and _has_unfit_fid(source) else [],
        )
        count = 0
        try:
            for feature in _joined(source, fields, table):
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

    def _fields(self, own: QgsFields, names: list[str]) -> QgsFields:
        added = QgsFields()
        for name in names:
            kind = QMetaType.Type.LongLong if name in WHOLE_NUMBERS else QMetaType.Type.Double
            added.append(QgsField(name, kind))
        if taken := [name for name in names if own.lookupField(name) >= 0]:
            self.inputs.progress.warn(
                f"The bags already have fields named {', '.join(taken)}. They are kept, and the "
                "new ones get a suffix."
            )
        return QgsProcessingUtils.combineFields(own, added)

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


def _joined(
    source: QgsProcessingFeatureSource, fields: QgsFields, table: "DataFrame"
) -> Iterator[QgsFeature]:
    rows = table.to_dict("index")
    for original in source.getFeatures(QgsFeatureRequest(), UNCHECKED):
        row, feature = rows.get(original.id(), {}), QgsFeature(fields, original.id())
        feature.setGeometry(original.geometry())
        added = [_cell(column, row.get(column, math.nan)) for column in table.columns]
        feature.setAttributes(original.attributes() + added)
        yield feature


def _cell(column: str, value: float) -> float | int | None:
    if math.isnan(value):
        return None
    return int(value) if column in WHOLE_NUMBERS else float(value)


def _has_unfit_fid(source: QgsProcessingFeatureSource) -> bool:
    """Whether a field 'fid', as in a merged layer, cannot serve as a GeoPackage's key."""
    column = source.fields().lookupField("fid")
    if column < 0:
        return False
    values = [f.attribute(column) for f in source.getFeatures(QgsFeatureRequest(), UNCHECKED)]
    return not all(isinstance(value, int) for value in values) or len(set(values)) < len(values)


def _ogr() -> QgsProviderMetadata:
    return QgsProviderRegistry.instance().providerMetadata("ogr")
