"""Vector outputs, written so that a failure replaces nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsVectorFileWriter,
)

from ...core import log
from ...core.data.sample import ANSWER, STRATUM, offered_answers
from ...core.data.sources import CLASS, CONFIRMED, REJECTED, REVIEW
from ...core.errors import BagsightError
from ...core.io.cells import as_cell
from ...core.io.databases import is_stored_as, names_in
from ...core.io.draft import Draft, WriteError
from ...core.io.geopackage import is_same_name, tables_of
from ...core.io.layer_file import Tally, write_layer
from ...core.io.output import Outputs, scratch_draft
from ...core.progress import check_cancelled
from .features import JoinedFeatures, NewFeatures
from .inputs import Inputs
from .layers import file_of_table
from .ogr_files import layers_in, read_tally, store_drop_down

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

DATABASES = (".gpkg", ".sqlite", ".db", ".spatialite", ".gdb")  # which take one more table
DOCUMENTS = (".xlsx", ".ods", ".kml", ".kmz", ".gml", ".xml", ".gpx")  # of several layers, or one
GEOMETRIES = {
    Qgis.ProcessingSourceType.VectorPoint: Qgis.WkbType.Point,
    Qgis.ProcessingSourceType.VectorPolygon: Qgis.WkbType.MultiPolygon,
    Qgis.ProcessingSourceType.Vector: Qgis.WkbType.NoGeometry,
}


class Choices(NamedTuple):
    """The values that a GeoPackage offers for a field that someone is to fill in."""

    field: str
    values: Sequence[str]
    description: str


@dataclass(frozen=True)
class Sink:
    """Where a layer goes.

    Args:
        inputs, outputs, name: The run, and which of its outputs this is.
        draft: The file that stands in for the real one. With none, QGIS makes the layer.
        layer_name: What the user calls the layer in a file that is replaced whole, if anything.
    """

    inputs: Inputs
    outputs: Outputs
    name: str
    draft: Draft | None = None
    layer_name: str = ""

    def write_joined(self, layer: str, table: DataFrame) -> None:
        """Copy every feature of an input layer, and add its row of the table."""
        self._write(JoinedFeatures(self.inputs, layer, table))

    def write_features(self, crs: str | QgsCoordinateReferenceSystem, table: GeoDataFrame) -> None:
        """Write a table of points or of polygons, whose coordinates are in the given CRS."""
        kind = GEOMETRIES[self.inputs.algorithm.parameterDefinition(self.name).dataType()]
        self._write(NewFeatures(table, kind, QgsCoordinateReferenceSystem(crs)))

    def write_table(self, table: DataFrame) -> None:
        """Write a table that has no geometry."""
        self._write(NewFeatures(table, Qgis.WkbType.NoGeometry, QgsCoordinateReferenceSystem()))

    def write_detections(self, table: GeoDataFrame) -> None:
        """Write a table of detections in the raster's CRS."""
        crs = self.inputs.raster_layer().crs()
        verdicts = Choices(REVIEW, (CONFIRMED, REJECTED), "The analyst's verdict")
        self._write(NewFeatures(table, Qgis.WkbType.MultiPolygon, crs), verdicts)

    def write_sample(self, table: GeoDataFrame) -> None:
        """Write the points of a sample in the raster's CRS."""
        crs = self.inputs.raster_layer().crs()
        answers = Choices(ANSWER, offered_answers(table[STRATUM]), "What is truly there")
        self._write(NewFeatures(table, Qgis.WkbType.Point, crs), answers)

    def rehearse(self, copy_of: str) -> None:
        """Write one feature to a scratch file, to refuse early a format that cannot hold the layer.

        `copy_of` names the input whose features the layer will have, if any.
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
        with scratch_draft(Path(self._path).name) as draft:
            self._store(layer, replace(draft, name=Path(self._path)), most=1)

    def _write(self, layer: JoinedFeatures | NewFeatures, choices: Choices | None = None) -> None:
        """Write the features, and name the layer among the destinations."""
        value = self.inputs.parameters[self.name]
        if self.draft is None:
            self.outputs.write_directly(partial(self._make, layer))
            return
        self._store(layer, self.draft, choices)
        self.inputs.destinations.setdefault(self.name, self._path)
        if table := self.draft.table:
            has_others = not all(
                is_same_name(one, table) for one in tables_of(self.draft.final) or ()
            )
            if has_others or self.inputs.table(self.name):
                source = f"{self.draft.name.as_posix()}|layername={table}"
                self.inputs.destinations[self.name] = source
        if isinstance(value, QgsProcessingOutputLayerDefinition):  # which may have QGIS load it
            loaded = QgsProcessingOutputLayerDefinition(
                self.inputs.destinations[self.name], value.destinationProject
            )
            loaded.destinationName = value.destinationName
            self.inputs.algorithm.parameterAsOutputLayer(
                {self.name: loaded}, self.name, self.inputs.context
            )

    def _make(self, layer: JoinedFeatures | NewFeatures) -> None:
        destination, _ = self._copy(layer, self.inputs.parameters[self.name])
        self.inputs.destinations[self.name] = destination

    def _store(
        self,
        layer: JoinedFeatures | NewFeatures,
        draft: Draft,
        choices: Choices | None = None,
        most: int | None = None,
    ) -> None:
        def write(path: Path) -> Tally:
            _, tally = self._copy(layer, str(path), most)
            self._require_name(path)
            if choices and draft.table:
                store_drop_down(path, *choices)
            return tally

        write_layer(draft, write, read_tally)

    @property
    def _path(self) -> str:
        """The file that is written in the end, if any is."""
        database = file_of_table(self.inputs.table(self.name))
        return database or self.inputs.destinations.get(self.name, "")

    def _copy(
        self, layer: JoinedFeatures | NewFeatures, destination: object, most: int | None = None
    ) -> tuple[str, Tally]:
        is_csv = self._path.lower().endswith(".csv")
        tally = Tally(has_crs=layer.crs.isValid(), is_in_degrees=layer.crs.isGeographic())
        fields = _csv_fields(layer.fields) if is_csv and self.draft else layer.fields
        sink, name = self._open(layer, fields, destination)
        try:
            for feature in islice(layer, most):
                if self.draft:  # a cancel would leave half a table in a database
                    check_cancelled()
                if is_csv:
                    feature.setAttributes([*map(as_cell, feature.attributes())])
                if not sink.addFeature(feature):
                    raise self._refusal(f"at feature {tally.features + 1}, {sink.lastError()}")
                _add_feature(tally, feature)
            if not sink.flushBuffer():
                raise self._failure(sink.lastError())
        finally:
            del sink  # which closes the file
        return str(name), tally

    def _open(
        self, layer: JoinedFeatures | NewFeatures, fields: QgsFields, destination: object
    ) -> tuple[QgsFeatureSink, str]:
        is_geopackage = str(destination).endswith(".gpkg")
        options = dict(getattr(self.inputs.parameters[self.name], "createOptions", {}))
        if str(options.get("fileEncoding", "")).lower() in ("", "system"):
            options["fileEncoding"] = "UTF-8"  # the system's may lack the user's script
        if self.draft and (table := self.draft.table or self.layer_name):
            options["layerName"] = table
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
        if self._path.lower().endswith(".gpx"):
            remedy = "End its name in .gpkg."
            if self.inputs.algorithm.parameterDefinition("OUTPUT_WAYPOINTS"):
                remedy += " For a GPS, give the .gpx as OUTPUT_WAYPOINTS."
            return BagsightError(
                f"Cannot write '{self._path}': a GPX file cannot hold this layer. {remedy}"
            )
        if self._path and not self._path.endswith(".gpkg"):
            cause = f"{cause.rstrip('.')}. If the format cannot hold these features, use .gpkg"
        return self._failure(cause)

    def _require_name(self, temporary: Path) -> None:
        """Fail if QGIS has written the file under another name than it was given."""
        if temporary.exists() or not any(temporary.parent.iterdir()):
            return
        final = Path(self._path)
        if final.suffix in (".shp", ".dbf"):
            raise BagsightError(
                f"'{final.name}' is a table without shapes. End it in .gpkg or .csv."
            )
        raise BagsightError(
            f"QGIS does not write a file named '{final.name}'. End it in .gpkg, .shp or "
            "another suffix that its Save dialog offers, in lower case."
        )


def claim(inputs: Inputs, outputs: Outputs, name: str, copy_of: str = "") -> Sink | None:
    """Claim an output layer before any work. Return `None` if the run does not ask for it.

    `copy_of` names the input whose features the layer will have, if any.
    """
    value = inputs.parameters.get(name)
    is_append = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
    file, table = _file_and_table(inputs.table(name))
    path = inputs.destinations.get(name) or file
    is_database = file.lower().endswith(DATABASES)
    if not path or is_append:
        if path:
            outputs.reserve(path, (table or Path(file).stem) if is_database else "")
        return Sink(inputs, outputs, name) if inputs.is_set(name) else None
    if file.lower().endswith(".gpkg"):
        return Sink(inputs, outputs, name, outputs.claim_layer(file, table or Path(file).stem))
    if table and (is_database or names_in(Path(file))):
        outputs.reserve(file, table)
        _require_new_table(Path(file), table)
        return Sink(inputs, outputs, name)
    if not QgsVectorFileWriter.driverForExtension(Path(path).suffix):
        raise BagsightError(f"The name '{path}' must end in a vector format's suffix, like .gpkg.")
    sink = Sink(inputs, outputs, name, outputs.claim_layer(path), table)
    _require_no_other_layers(Path(path), table)
    if not path.endswith(".gpkg"):
        sink.rehearse(copy_of)
    return sink


def _file_and_table(destination: str) -> tuple[str, str]:
    """Split `ogr:dbname='a.gpkg' table="b"`. A database on a server gives neither."""
    file = file_of_table(destination)
    return file, QgsDataSourceUri(destination.partition(":")[2]).table() if file else ""


def _require_new_table(database: Path, table: str) -> None:
    """Refuse a table that exists. QGIS would drop it first, so a failure would lose both."""
    names = layers_in(database) if database.is_dir() else names_in(database)
    if any(is_stored_as(table, name) for name in names):
        raise BagsightError(
            f"'{database}' already has a table '{table}', and only in a GeoPackage can one be "
            "replaced safely. Name a new table, delete the old one, or write to a .gpkg file."
        )


def _require_no_other_layers(path: Path, table: str) -> None:
    """Refuse a file that is written whole, such as a workbook, if it holds another layer."""
    layers = layers_in(path) if path.suffix.lower() in DOCUMENTS else {}
    names = [name for name, has_features in layers.items() if has_features]
    if len(names) > 1 or (table and not all(is_same_name(table, name) for name in names)):
        raise BagsightError(
            f"'{path}' holds other sheets or layers ({log.list_some(names)}), which the output "
            "would delete. Name a new file, or a GeoPackage."
        )


def _add_feature(tally: Tally, feature: QgsFeature) -> None:
    """Count a feature, its vertices, and whether it has a value that every format holds."""
    shape = feature.geometry().constGet()
    tally.features += 1
    tally.vertices += 0 if shape is None or shape.isEmpty() else shape.nCoordinates()
    has_value = any(
        value.strip() if isinstance(value, str) else math.isfinite(value)
        for value in feature.attributes()
        if isinstance(value, (str, int, float))
    )
    if has_value:
        tally.valued += 1


def _csv_fields(fields: QgsFields) -> QgsFields:
    """Keep the fields' names from being taken as formulas, since a CSV's header is cells too."""
    renamed = QgsFields()
    for field in map(QgsField, fields):
        field.setName(as_cell(field.name()))
        renamed.append(field)
    return renamed
