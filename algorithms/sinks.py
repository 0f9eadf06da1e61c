"""Vector outputs, written so that a failure replaces nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsCodedFieldDomain,
    QgsCodedValue,
    QgsProcessingOutputLayerDefinition,
    QgsProviderMetadata,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.data.sources import CONFIRMED, REJECTED, REVIEW
from ..core.errors import BagsightError
from ..core.io.output import refuse_overwrite, staged
from .inputs import Inputs
from .joined_features import JoinedFeatures
from .new_features import NewFeatures

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame


@dataclass(frozen=True)
class Sink:
    """Where a layer goes: to a `temporary` file that stands in for the real one, or to QGIS."""

    inputs: Inputs
    outputs: dict[str, str]
    name: str
    temporary: Path | None = None
    taken: tuple[str, ...] = ()  # every file that the run reads

    def write_bags(self, table: "DataFrame") -> None:
        """Copy every bag with its row of the table."""
        self.write(JoinedFeatures.of(self.inputs, "BAGS", table))

    def write_detections(self, table: "GeoDataFrame") -> None:
        self.write(NewFeatures(table, Qgis.WkbType.MultiPolygon, self.inputs.raster_layer().crs()))
        if self.temporary and self.temporary.suffix == ".gpkg":
            _store_drop_down(self.temporary)

    def write(self, layer: JoinedFeatures | NewFeatures) -> None:
        """Write the features, and name the layer in `outputs`."""
        algorithm, parameters = self.inputs.algorithm, self.inputs.parameters
        if self.temporary is None:
            self.outputs[self.name], _ = self._copy(layer, parameters[self.name])
            return
        _, count = self._copy(layer, str(self.temporary))
        self._check(self.temporary, count)
        # This has QGIS load the layer.
        algorithm.parameterAsOutputLayer(parameters, self.name, self.inputs.context)

    def _copy(self, layer: JoinedFeatures | NewFeatures, destination: object) -> tuple[str, int]:
        is_geopackage = str(destination).endswith(".gpkg")
        sink, name = self.inputs.algorithm.parameterAsSink(
            {self.name: destination},
            self.name,
            self.inputs.context,
            layer.fields,
            layer.geometry_type,
            layer.crs,
            createOptions=getattr(self.inputs.parameters[self.name], "createOptions", {}),
            layerOptions=["FID=row_id"] if is_geopackage and layer.has_unfit_fid else [],
        )
        count = 0
        try:
            for feature in layer.features():
                if self.temporary:  # a cancel would leave half a table in a database
                    self.inputs.progress.check()
                if not sink.addFeature(feature):
                    raise BagsightError(f"Cannot write feature {count + 1}: {sink.lastError()}")
                count += 1
            if not sink.flushBuffer():
                raise BagsightError(f"Cannot write the layer {self.name}: {sink.lastError()}")
        finally:
            del sink  # which closes the file
        return str(name), count

    def _check(self, temporary: Path, count: int) -> None:
        """QGIS may rename the file or add others, and hides a failure as it closes them."""
        final = Path(self.outputs[self.name])
        written = sorted(final.with_name(file.name) for file in temporary.parent.iterdir())
        if written and not temporary.exists():
            raise BagsightError(
                f"QGIS does not write a file named '{final.name}'. End it in .gpkg, .shp or "
                "another suffix that its Save dialog offers, in lower case."
            )
        others = [path for name, path in self.outputs.items() if name != self.name]
        refuse_overwrite([*others, *written], self.taken)
        layers = _ogr().querySublayers(str(temporary), Qgis.SublayerQueryFlag.CountFeatures)
        if not temporary.exists() or sum(layer.featureCount() for layer in layers) < count:
            raise BagsightError(
                f"Cannot write '{final}': it does not read back with all {count} features. Check "
                "the free space, or use a format that holds any feature, such as .gpkg."
            )


@contextmanager
def claim(inputs: Inputs, outputs: dict[str, str], name: str) -> Iterator[Sink | None]:
    """Claim a layer, if it is asked for, before the work, so that a bad name costs no wait."""
    path, value = outputs.get(name), inputs.parameters.get(name)
    if not path:
        yield Sink(inputs, outputs, name) if inputs.is_set(name) else None
        return
    taken = (*_raster_files(inputs), *inputs.files())  # a workflow guards only what it writes
    refuse_overwrite([path], taken)
    if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():  # an append
        yield Sink(inputs, outputs, name)
        return
    if not QgsVectorFileWriter.driverForExtension(Path(path).suffix):
        raise BagsightError(f"The name '{path}' must end in a vector format's suffix, like .gpkg.")
    sidecars = _ogr().sidecarFilesForUri(path) if Path(path).exists() else []
    refuse_overwrite(sidecars, taken)
    with staged(path, stale=sidecars) as temporary:
        yield Sink(inputs, outputs, name, temporary, taken)


def _raster_files(inputs: Inputs) -> set[str]:
    from ..core.io.scene import open_scene

    if not inputs.algorithm.parameterDefinition("INPUT"):
        return set()
    with open_scene(inputs.raster()) as scene:
        return scene.files


def _store_drop_down(path: Path) -> None:
    """Give the review field a coded domain, which QGIS and field apps show as a drop-down."""
    values = [QgsCodedValue(verdict, verdict) for verdict in (CONFIRMED, REJECTED)]
    domain = QgsCodedFieldDomain(REVIEW, "The analyst's verdict", QMetaType.Type.QString, values)
    package = _ogr().createConnection(str(path), {})
    package.addFieldDomain(domain, "")
    package.setFieldDomainName(REVIEW, "", package.tables()[0].tableName(), REVIEW)


def _ogr() -> QgsProviderMetadata:
    return QgsProviderRegistry.instance().providerMetadata("ogr")
