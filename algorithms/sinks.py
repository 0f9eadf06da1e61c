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
    QgsFileUtils,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.errors import BagsightError
from ..core.io.output import staged
from .inputs import Inputs
from .layers import UNCHECKED

if TYPE_CHECKING:
    from pandas import DataFrame

NAME = "OUTPUT_BAGS"
WHOLE_NUMBERS = ("predicted", "pixels")


@dataclass(frozen=True)
class BagSink:
    """Where the bags go: a `temporary` file that stands in for the real one, or else to QGIS."""

    inputs: Inputs
    temporary: Path | None = None

    def write(self, table: "DataFrame") -> str:
        """Copy every feature of BAGS with its row of the table, and return the layer's name.

        It ignores a cancel, since the run's other outputs are in place by now.
        """
        if self.temporary is None:
            return self._copy(table, self.inputs.parameters[NAME])[0]
        _, count = self._copy(table, str(self.temporary))
        if _count_features(self.temporary) < count:  # QGIS hides a failure as it closes the file
            raise OSError("the file does not read back whole")
        algorithm, parameters = self.inputs.algorithm, self.inputs.parameters
        # This call is also what has QGIS load the layer.
        return str(algorithm.parameterAsOutputLayer(parameters, NAME, self.inputs.context))

    def _copy(self, table: "DataFrame", destination: object) -> tuple[str, int]:
        source, context = self.inputs.source("BAGS"), self.inputs.context
        fields = self._fields(source.fields(), list(table.columns))
        sink, name = self.inputs.algorithm.parameterAsSink(
            {NAME: destination}, NAME, context, fields, source.wkbType(), source.sourceCrs()
        )
        rows, count = table.to_dict("index"), 0
        for original in source.getFeatures(QgsFeatureRequest(), UNCHECKED):
            row = rows.get(original.id(), {})
            feature = QgsFeature(fields)
            feature.setGeometry(original.geometry())
            added = [_cell(column, row.get(column, math.nan)) for column in table.columns]
            feature.setAttributes(original.attributes() + added)
            if not sink.addFeature(feature):
                raise BagsightError(f"Cannot write feature {original.id()}: {sink.lastError()}")
            count += 1
        if not sink.flushBuffer():
            raise BagsightError(f"Cannot write the bags: {sink.lastError()}")
        del sink  # which closes the file
        return str(name), count

    def _fields(self, own: QgsFields, names: list[str]) -> QgsFields:
        added = QgsFields()
        for name in names:
            kind = QMetaType.Type.LongLong if name in WHOLE_NUMBERS else QMetaType.Type.Double
            added.append(QgsField(name, kind))
        fields = QgsProcessingUtils.combineFields(own, added)
        for name, used in zip(names, fields.names()[len(own) :], strict=True):
            if used != name:
                self.inputs.progress.warn(
                    f"The bags have a field '{name}', so the new one is '{used}'."
                )
        return fields


@contextmanager
def bag_sink(inputs: Inputs) -> Iterator[BagSink | None]:
    """Claim OUTPUT_BAGS, if it is asked for, before the work, so that a bad name costs no wait."""
    path = inputs.sink_file(NAME)
    if not path:
        yield BagSink(inputs) if inputs.is_set(NAME) else None
        return
    if not QgsVectorFileWriter.driverForExtension(Path(path).suffix):
        raise BagsightError(f"The name '{path}' must end in a vector format's suffix, like .gpkg.")
    with staged(path, stale=QgsFileUtils.sidecarFilesForPath(path)) as temporary:
        yield BagSink(inputs, temporary)


def _cell(column: str, value: float) -> float | int | None:
    if math.isnan(value):
        return None
    return int(value) if column in WHOLE_NUMBERS else float(value)


def _count_features(path: Path) -> int:
    counting = Qgis.SublayerQueryFlag.CountFeatures
    layers = (
        QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(str(path), counting)
    )
    return sum(layer.featureCount() for layer in layers)
