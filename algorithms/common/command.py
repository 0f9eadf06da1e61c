"""The `qgis_process` command that repeats a run.

QGIS's `asQgisProcessCommand` cannot serve. In 3.44 it keeps passwords and signatures, leaves paths
relative, and opens every input again, on a server too. It also quotes only for a POSIX shell.
"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsVectorLayer,
)

from ...core.credentials import without_secrets
from .dependencies import FOR_REPORTS, require
from .inputs import Inputs
from .layers import file_of_table, is_temporary, raster_source, source_of
from .shell import command_line, launcher

if TYPE_CHECKING:
    from ...core.report.jobs import Report


def requested_report(inputs: Inputs) -> Report | None:
    """Return the report that the run asks for, if any, with the command that repeats it."""
    from ...core.report.jobs import Report

    if "REPORT" not in inputs.destinations:
        return None
    require(FOR_REPORTS, "The report, which you can also skip,")
    raster = inputs.raster_layer()
    name = raster.name() if raster and is_temporary(raster.source()) else ""
    return Report(inputs.destinations["REPORT"], *command_of(inputs), name)


def command_of(inputs: Inputs) -> tuple[str, list[str]]:
    """Return the command that repeats a run, and a caveat for each thing that it cannot carry."""
    words = [launcher(sys.platform), "run", inputs.algorithm.id(), "--"]
    caveats = []
    for parameter in inputs.algorithm.parameterDefinitions():
        name = parameter.name()
        if not inputs.is_set(name):
            continue
        if parameter.isDestination():
            table = _anchored(inputs.table(name))
            destination = table or _destination(parameter, inputs.destinations.get(name))
            words.append(f"{name}={without_secrets(destination)}")
        elif parameter.type() in ("raster", "source", "multilayer"):
            for source, caveat in _layers(inputs, parameter):
                words.append(f"{name}={source}")
                if caveat:
                    caveats.append(f"{name} {caveat}.")
        elif (value := _plain(inputs, parameter)) is not None:
            words.append(f"{name}={without_secrets(value)}")
    return command_line(words, sys.platform), caveats


def _anchored(table: str) -> str:
    """Give the whole path of a table's file, since the command may be run in any folder."""
    if not (file := file_of_table(table)) or os.path.isabs(file):
        return table
    provider, _, address = table.partition(":")
    if not (uri := QgsDataSourceUri(address)).database():
        return f"{provider}:{os.path.abspath(file)}"
    uri.setDatabase(os.path.abspath(file))
    return f"{provider}:{uri.uri(False)}"


def _destination(parameter: QgsProcessingParameterDefinition, path: str | None) -> str:
    """Return an output's whole path. A temporary one would vanish, so it gets a name."""
    if path and not is_temporary(path):
        return os.path.abspath(path)
    title = "report" if parameter.name() == "REPORT" else parameter.description()
    return f"{title.lower().replace(' ', '_')}.{parameter.defaultFileExtension()}"


def _plain(inputs: Inputs, parameter: QgsProcessingParameterDefinition) -> str | None:
    """Return a value as text, or `None` if it is the default."""
    value = inputs[parameter.name()]
    if value in (None, "", parameter.defaultValue()):
        return None
    if parameter.type() == "file" or (parameter.name() == "WAVELENGTHS" and os.path.isfile(value)):
        return os.path.abspath(value)  # since the command may be run in any folder
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _layers(inputs: Inputs, parameter: QgsProcessingParameterDefinition) -> list[tuple[str, str]]:
    name = parameter.name()
    if parameter.type() == "source":
        return [_layer(inputs, name, inputs.vector_layer(name), f"{name.lower()}.gpkg")]
    if parameter.type() == "raster":
        return [_layer(inputs, name, inputs.raster_layer(name), f"{name.lower()}.tif")]
    layers = enumerate(inputs.raster_layers(name), 1)
    return [_layer(inputs, name, layer, f"{name.lower()}_{k}.tif") for k, layer in layers]


def _layer(inputs: Inputs, name: str, layer: QgsMapLayer | None, stand_in: str) -> tuple[str, str]:
    """Return a layer's source, and what of the layer the source does not carry."""
    if layer is None or layer.providerType() == "memory" or is_temporary(layer.source()):
        return stand_in, "was a temporary layer: save it under that name first"
    path, bar, options = source_of(layer).partition("|")
    if layer.providerType() not in ("ogr", "gdal"):
        source = QgsProcessingUtils.encodeProviderKeyAndUri(layer.providerType(), layer.source())
    else:
        source = (os.path.abspath(path) if os.path.exists(path) else path) + bar + options
    shown = without_secrets(source)
    if shown != source:
        return shown, "needs credentials, which are left out here"
    return source, _unsaved(inputs, name, layer)


def _unsaved(inputs: Inputs, name: str, layer: QgsMapLayer) -> str:
    if inputs.is_narrowed(name):
        return "was only some of the layer's features: save those, and give that file"
    if isinstance(layer, QgsVectorLayer):
        if layer.isModified():
            return "had unsaved edits: save them first"
    elif (source := raster_source(layer)).nodata or source.without_own_nodata:
        return "had nodata values set on the layer: save it with them first"
    if layer.crs() != layer.dataProvider().crs():
        return "had its CRS set on the layer: save it with that CRS first"
    return ""
