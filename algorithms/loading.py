"""The name, order and style of each output that QGIS will load."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsLayerTree,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
)

from . import styles
from .inputs import Inputs
from .layers import is_temporary

Style = Callable[[QgsMapLayer], None]


@dataclass(frozen=True)
class Look:
    """A layer's style, or `None` for a ramp fitted to its scores. A higher `level` lies on top."""

    style: Style | None
    level: int


SCORES = Look(None, 1)
DIAGNOSED_BAGS = Look(styles.diagnosed_bags, 2)
DETECTIONS = Look(styles.detections, 3)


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


def _raise_over_lower_outputs(layer: QgsMapLayer, context: QgsProcessingContext) -> None:
    """With a layer selected, QGIS 3.40 stacks outputs upside down, so a map hides the rest."""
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


# QGIS keeps no reference to the Python half of a post-processor, and may call it much later.
_STYLERS: list[_Styler] = []


def prepare_loading(
    inputs: Inputs, results: dict[str, Any], looks: Iterable[tuple[str, Look]]
) -> None:
    for name, look in looks:
        if not inputs.context.willLoadLayerOnCompletion(results.get(name, "")):
            continue
        details = inputs.context.layerToLoadOnCompletionDetails(results[name])
        if details.name == inputs.algorithm.parameterDefinition(name).description():
            details.name = _better_name(inputs, details.name, results[name])
        details.layerSortKey = look.level
        _STYLERS.append(_Styler(look.style or styles.scores(results[name])))
        details.setPostProcessor(_STYLERS[-1])


def _better_name(inputs: Inputs, title: str, destination: str) -> str:
    """Call a layer after the file that the user chose, or else after the raster that it is of."""
    if Path(destination).is_file() and not is_temporary(destination):
        return Path(destination).stem
    if not inputs.is_set("INPUT"):
        return title
    raster = inputs.raster_layer()
    if is_temporary(raster.source()) and not raster.project():  # a step of a model made it
        return title
    subject = re.sub(r"^(?:Detection map|eMIL map|Abundance maps) \((.*)\)$", r"\1", raster.name())
    return f"{title} ({subject})"
