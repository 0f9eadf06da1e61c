"""How each output is named and ordered when QGIS loads it, and what becomes of the last run's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from qgis.core import (
    QgsLayerTree,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
    QgsRasterLayer,
)

from .inputs import Inputs
from .layers import is_temporary
from .styles import Look, Style, score_style

TITLE = "bagsight/title"  # a loaded output's property: its name, less the number of its run
# QGIS keeps no reference to the Python half of a post-processor, and may call it much later.
_STYLERS: list[_Styler] = []


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Style) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.reload()  # if the project had it already, it still shows the file that was replaced
        self._style(layer)
        layer.emitStyleChanged()
        layer.triggerRepaint()
        _raise_over_lower_outputs(layer, context)
        _succeed_earlier_runs(layer)


def _succeed_earlier_runs(layer: QgsMapLayer) -> None:
    """Number the layer if a run has loaded its like before, and switch those off.

    They are kept, since they may hold the user's verdicts.
    """
    if not (project := layer.project()) or layer.customProperty(TITLE):
        return
    title = layer.name()
    layers = project.mapLayers().values()
    earlier = [one for one in layers if one.customProperty(TITLE) == title]
    layer.setCustomProperty(TITLE, title)
    taken = {one.name() for one in layers if one is not layer}
    if earlier and title in taken:
        names = (f"{title}, run {number}" for number in count(len(earlier) + 1))
        layer.setName(next(name for name in names if name not in taken))
    for one in earlier:
        if (node := project.layerTreeRoot().findLayer(one)) is not None:
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)


def _raise_over_lower_outputs(layer: QgsMapLayer, context: QgsProcessingContext) -> None:
    """Put a layer above the run's lower outputs, which QGIS 3.40 may stack upside down."""
    levels = {
        output.id(): details.layerSortKey
        for name, details in context.layersToLoadOnCompletion().items()
        if (output := QgsProcessingUtils.mapLayerFromString(name, context, False))
    }
    node = layer.project() and layer.project().layerTreeRoot().findLayer(layer)
    if not node or layer.id() not in levels:
        return
    group, level = node.parent(), levels[layer.id()]
    for place, other in enumerate(group.children()[: group.children().index(node)]):
        if QgsLayerTree.isLayer(other) and levels.get(other.layerId(), level) < level:
            group.insertChildNode(place, node.clone())
            group.removeChildNode(node)
            return


def prepare_loading(inputs: Inputs, looks: Iterable[tuple[str, Look]]) -> None:
    """Name, order and style the outputs that QGIS is to load."""
    for name, look in looks:
        destination = inputs.destinations.get(name, "")
        if not inputs.context.willLoadLayerOnCompletion(destination):
            continue
        details = inputs.context.layerToLoadOnCompletionDetails(destination)
        parameter = inputs.algorithm.parameterDefinition(name)
        title = details.name
        is_plain = title == parameter.description()
        pairs = [(destination, details)]
        if parameter.type() == "rasterDestination":
            pairs += _further_maps(inputs, name, details)
        has_raster = (
            inputs.is_set("INPUT")
            and inputs.algorithm.parameterDefinition("INPUT").type() == "raster"
        )
        rasters = [inputs.raster_layer() if has_raster else None]
        rasters += [layer for layer, _ in inputs.further]
        for (path, own), raster in zip(pairs, rasters):
            if is_plain or own is not details:
                own.name = _better_name(inputs, title, path, raster)
            own.layerSortKey = look.level
            _STYLERS.append(_Styler(look.style or score_style(path)))
            own.setPostProcessor(_STYLERS[-1])


def _further_maps(
    inputs: Inputs, name: str, first: QgsProcessingContext.LayerDetails
) -> list[tuple[str, QgsProcessingContext.LayerDetails]]:
    """Have QGIS load the maps of any further rasters too."""
    from ...core.io.maps.map_file import further_paths

    rasters = len(inputs.figures.get("ALL_MAPS", []))
    paths = [str(path) for path in further_paths(inputs.destinations[name], rasters)]
    hint = QgsProcessingUtils.LayerHint.Raster
    for path in paths:
        inputs.context.addLayerToLoadOnCompletion(
            path, QgsProcessingContext.LayerDetails(first.name, first.project, name, hint)
        )
    return [(path, inputs.context.layerToLoadOnCompletionDetails(path)) for path in paths]


def _better_name(inputs: Inputs, title: str, path: str, raster: QgsRasterLayer | None) -> str:
    """Call a layer after the file that the user chose, or else after its class and its raster."""
    if Path(path).is_file() and not is_temporary(path):
        return Path(path).stem
    # A temporary raster outside the project was made by a step of a model.
    if raster is None or (is_temporary(raster.source()) and not raster.project()):
        return title
    subject = re.sub(
        r"^(?:Detection map|eMIL map|Abundance maps) \((.*)\)(, run \d+)?$", r"\1", raster.name()
    )
    chosen = [inputs[one].strip() for one in ("POSITIVE_VALUE", "SPECTRUM") if inputs.is_set(one)]
    return f"{title} ({', '.join(dict.fromkeys([*chosen, *subject.split(', ')]))})"
