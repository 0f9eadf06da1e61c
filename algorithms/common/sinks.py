"""Vector outputs, written so that a failure replaces nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProviderMetadata,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

from ...core.data.sources import CLASS, CONFIRMED, REJECTED, REVIEW
from ...core.errors import BagsightError
from ...core.io.output import WriteError, as_cell, refuse_overwrite, scratch_folder, staged
from ...core.progress import check_cancelled
from .features import JoinedFeatures, NewFeatures
from .geopackage import PackageTable, reads_back, store_drop_down
from .inputs import Inputs
from .layers import file_of_table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

DATABASES = (".gpkg", ".sqlite", ".db", ".spatialite")  # files that take one more table
GEOMETRIES = {
    Qgis.ProcessingSourceType.VectorPoint: Qgis.WkbType.Point,
    Qgis.ProcessingSourceType.VectorPolygon: Qgis.WkbType.MultiPolygon,
    Qgis.ProcessingSourceType.Vector: Qgis.WkbType.NoGeometry,
}


@dataclass(frozen=True)
class Sink:
    """Where a layer goes.

    Args:
        inputs, name: The run, and which of its outputs this is.
        temporary: A file that stands in for the real one. With none, QGIS makes the layer.
        table: The GeoPackage's table that the temporary file will become, if any.
    """

    inputs: Inputs
    name: str
    temporary: Path | None = None
    table: PackageTable | None = None

    def write_bags(self, table: DataFrame) -> None:
        """Copy every bag, with its row of a `table`."""
        self.write_joined("BAGS", table)

    def write_joined(self, layer: str, table: DataFrame) -> None:
        """Copy every feature of the input `layer`, with its row of a `table`."""
        self._write(JoinedFeatures(self.inputs, layer, table))

    def write_features(self, crs: str, table: GeoDataFrame) -> None:
        """Write a `table` of points or of polygons, whose coordinates are in `crs`."""
        kind = GEOMETRIES[self.inputs.algorithm.parameterDefinition(self.name).dataType()]
        self._write(NewFeatures(table, kind, QgsCoordinateReferenceSystem(crs)))

    def write_table(self, table: DataFrame) -> None:
        """Write a `table` that has no geometry."""
        self._write(NewFeatures(table, Qgis.WkbType.NoGeometry, QgsCoordinateReferenceSystem()))

    def write_detections(self, table: GeoDataFrame) -> None:
        """Write a `table` of detections in the raster's CRS."""
        crs = self.inputs.raster_layer().crs()
        self._write(NewFeatures(table, Qgis.WkbType.MultiPolygon, crs))
        if self.temporary and self.temporary.suffix == ".gpkg":
            store_drop_down(self.temporary, REVIEW, (CONFIRMED, REJECTED), "The analyst's verdict")

    def rehearse(self, copy_of: str) -> None:
        """Write one feature to a scratch file, and so refuse a format that cannot hold the layer.

        The layer is a `copy_of` an input if that names one, and otherwise new.
        """
        from pandas import DataFrame
        from shapely import box

        layer: JoinedFeatures | NewFeatures
        kind = GEOMETRIES.get(self.inputs.algorithm.parameterDefinition(self.name).dataType())
        if copy_of:
            layer = JoinedFeatures(self.inputs, copy_of, DataFrame(columns=["trial_only"]))
        elif kind == Qgis.WkbType.MultiPolygon and self.inputs.is_set("INPUT"):
            raster = self.inputs.raster_layer()
            shape = box(*raster.extent().toRectF().getCoords())
            layer = NewFeatures(DataFrame({"rank": [1], "geometry": [shape]}), kind, raster.crs())
        elif kind == Qgis.WkbType.NoGeometry:
            table = DataFrame({CLASS: ["a"], "value": [1]})
            layer = NewFeatures(table, kind, QgsCoordinateReferenceSystem())
        else:
            return
        with scratch_folder() as folder:
            scratch = Path(folder, Path(self._path).name)
            self._check(scratch, self._copy(layer, str(scratch), most=1)[1])

    def _write(self, layer: JoinedFeatures | NewFeatures) -> None:
        """Write the features, and name the layer among the outputs."""
        value = self.inputs.parameters[self.name]
        if self.temporary is None:
            self.inputs.outputs[self.name], _ = self._copy(layer, value)
            return
        _, count = self._copy(layer, str(self.temporary))
        self._check(self.temporary, count)
        if self.table:
            self.inputs.outputs[self.name] = self.table.source
        if isinstance(value, QgsProcessingOutputLayerDefinition):  # which may have QGIS load it
            loaded = QgsProcessingOutputLayerDefinition(
                self.inputs.outputs[self.name], value.destinationProject
            )
            loaded.destinationName = value.destinationName
            self.inputs.algorithm.parameterAsOutputLayer(
                {self.name: loaded}, self.name, self.inputs.context
            )

    @property
    def _path(self) -> str:
        """The file that is written in the end, if any is."""
        return file_of_table(self.inputs.table(self.name)) or self.inputs.outputs.get(self.name, "")

    def _copy(
        self, layer: JoinedFeatures | NewFeatures, destination: object, most: int | None = None
    ) -> tuple[str, int]:
        is_csv, count = self._path.lower().endswith(".csv"), 0
        fields = _csv_fields(layer.fields) if is_csv and self.temporary else layer.fields
        sink, name = self._open(layer, fields, destination)
        try:
            for feature in islice(layer, most):
                if self.temporary:  # a cancel would leave half a table in a database
                    check_cancelled()
                if is_csv:
                    cells = [as_cell(v) if isinstance(v, str) else v for v in feature.attributes()]
                    feature.setAttributes(cells)
                if not sink.addFeature(feature):
                    raise self._refusal(f"at feature {count + 1}, {sink.lastError()}")
                count += 1
            if not sink.flushBuffer():
                raise self._failure(sink.lastError())
        finally:
            del sink  # which closes the file
        return str(name), count

    def _open(
        self, layer: JoinedFeatures | NewFeatures, fields: QgsFields, destination: object
    ) -> tuple[QgsFeatureSink, str]:
        is_geopackage = str(destination).endswith(".gpkg")
        options = dict(getattr(self.inputs.parameters[self.name], "createOptions", {}))
        if str(options.get("fileEncoding", "")).lower() in ("", "system"):
            options["fileEncoding"] = "UTF-8"  # the system's may lack the user's script
        if self.table:
            options["layerName"] = self.table.name
        try:
            return self.inputs.algorithm.parameterAsSink(
                {self.name: destination},
                self.name,
                self.inputs.context,
                fields,
                layer.geometry_type,
                layer.crs,
                createOptions=options,
                layerOptions=["FID=row_id"] if is_geopackage and layer.has_unfit_fid else [],
            )
        except QgsProcessingException as error:
            raise self._refusal(str(error).rpartition(f"{destination}: ")[2]) from error

    def _failure(self, cause: str) -> WriteError:
        return WriteError(self._path or self.name, cause)

    def _refusal(self, cause: str) -> BagsightError:
        has_waypoints = self.inputs.algorithm.parameterDefinition("OUTPUT_WAYPOINTS")
        if self._path.lower().endswith(".gpx"):
            return BagsightError(
                f"Cannot write '{self._path}': a GPX file cannot hold this layer. End its name in "
                ".gpkg." + " For a GPS, give the .gpx as OUTPUT_WAYPOINTS." * bool(has_waypoints)
            )
        if self._path and not self._path.endswith(".gpkg"):
            cause = f"{cause.rstrip('.')}. If the format cannot hold these features, use .gpkg"
        return self._failure(cause)

    def _check(self, temporary: Path, count: int) -> None:
        """QGIS may rename the file or add others, and hides a failure as it closes them."""
        final, files = Path(self._path), sorted(temporary.parent.iterdir())
        if files and not temporary.exists() and final.suffix in (".shp", ".dbf"):
            raise BagsightError(
                f"'{final.name}' is a table without shapes. End it in .gpkg or .csv."
            )
        if files and not temporary.exists():
            raise BagsightError(
                f"QGIS does not write a file named '{final.name}'. End it in .gpkg, .shp or "
                "another suffix that its Save dialog offers, in lower case."
            )
        if not self.table:
            others = [path for name, path in self.inputs.outputs.items() if name != self.name]
            refuse_overwrite(
                [*others, *(final.with_name(f.name) for f in files)], self.inputs.files()
            )
        if not temporary.exists() or not reads_back(temporary, count):
            raise BagsightError(
                f"Cannot write '{final}': it does not read back with all {count} features. Check "
                "the free space, or use a format that holds any feature, such as .gpkg."
            )


@contextmanager
def claim(inputs: Inputs, name: str, copy_of: str = "") -> Iterator[Sink | None]:
    """Claim the layer `name`, if the `inputs` ask for it, so that a bad one costs no wait.

    If it will be a `copy_of` an input's features, that is the input's name.
    """
    path, value = inputs.outputs.get(name), inputs.parameters.get(name)
    is_append = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
    if not is_append and (table := PackageTable.at(inputs.table(name))):
        sinks = (output.name() for output in inputs.algorithm.destinationParameterDefinitions())
        table.refuse_any_of(inputs.table(other) for other in sinks if other != name)
        with table.staged() as temporary:
            yield Sink(inputs, name, temporary, table=table)
        return
    if not path:
        file = file_of_table(inputs.table(name))
        if file and not file.lower().endswith(DATABASES):
            refuse_overwrite([file], inputs.files())
        yield Sink(inputs, name) if inputs.is_set(name) else None
        return
    taken = inputs.files()  # a workflow guards only what it writes
    refuse_overwrite([path], taken)
    if is_append:
        yield Sink(inputs, name)
        return
    if table := PackageTable.among_others(path):
        with table.staged() as temporary:
            yield Sink(inputs, name, temporary, table=table)
        return
    if not QgsVectorFileWriter.driverForExtension(Path(path).suffix):
        raise BagsightError(f"The name '{path}' must end in a vector format's suffix, like .gpkg.")
    sidecars = _ogr().sidecarFilesForUri(path) if Path(path).exists() else []
    if path.lower().endswith(DATABASES):  # SQLite would replay the old file's log into the new one
        sidecars += [f"{path}-{end}" for end in ("wal", "shm", "journal")]
    refuse_overwrite(sidecars, taken)
    with staged(path, stale=sidecars) as temporary:
        sink = Sink(inputs, name, temporary)
        if not path.endswith(".gpkg"):
            sink.rehearse(copy_of)
        yield sink


def _csv_fields(fields: QgsFields) -> QgsFields:
    """A CSV file's header is a row of cells too."""
    renamed = QgsFields()
    for field in map(QgsField, fields):
        field.setName(as_cell(field.name()))
        renamed.append(field)
    return renamed


def _ogr() -> QgsProviderMetadata:
    return QgsProviderRegistry.instance().providerMetadata("ogr")
