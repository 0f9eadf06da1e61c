"""How each output is named, ordered and styled when QGIS loads it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCentroidFillSymbolLayer,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsContrastEnhancement,
    QgsExpression,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsLayerTree,
    QgsLineSymbol,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsMultiBandColorRenderer,
    QgsPalLayerSettings,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRuleBasedRenderer,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ...core.data import style
from ...core.data.options import LIKELY
from ...core.data.sources import CONFIRMED, REJECTED, REVIEW, RasterSource
from ...core.progress import NO_PROGRESS
from .features import review_drop_down
from .inputs import Inputs
from .layers import is_temporary

Style = Callable[[QgsMapLayer], None]
Rule = tuple[str, str, str]  # a legend's title, an expression, a colour
# QGIS keeps no reference to the Python half of a post-processor, and may call it much later.
_STYLERS: list["_Styler"] = []


@dataclass(frozen=True)
class Look:
    """A layer's `style`, or `None` for a ramp fitted to its scores. A higher `level` is on top."""

    style: Style | None
    level: int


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


def prepare_loading(inputs: Inputs, looks: Iterable[tuple[str, Look]]) -> None:
    """Name, order and style by their `looks` the outputs that the `inputs` have QGIS load."""
    for name, look in looks:
        destination = inputs.outputs.get(name, "")
        if not inputs.context.willLoadLayerOnCompletion(destination):
            continue
        details = inputs.context.layerToLoadOnCompletionDetails(destination)
        if details.name == inputs.algorithm.parameterDefinition(name).description():
            details.name = _better_name(inputs, details.name, destination)
        details.layerSortKey = look.level
        _STYLERS.append(_Styler(look.style or _scores(destination)))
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


def _scores(path: str) -> Callable[[QgsRasterLayer], None]:
    """QGIS's own stretch goes by a sample of the pixels, and so loses rare targets."""
    from ...core.io.maps.score_map import open_scores

    with open_scores(RasterSource(path), NO_PROGRESS) as surface:
        return partial(_ramp, stops=surface.spread.stops, labels=surface.spread.stop_labels)


def _abundances(layer: QgsRasterLayer) -> None:
    if layer.bandCount() < 4 or layer.bandName(1).endswith("target"):
        _ramp(layer, [0, 0.05, 0.3, 1], ["0", "0.05", "0.3", "1"])
    else:
        _composite(layer, (1, 2, 3), 1)


def _true_colour(layer: QgsRasterLayer) -> None:
    from ...core.workflows.example import BANDS

    _composite(layer, BANDS.numbers[BANDS.colours].tolist(), 0.25)


def _detections(layer: QgsVectorLayer) -> None:
    unjudged = f'"{REVIEW}" IS NULL AND "chance"'
    rules = [
        ("Likely", f"{unjudged} < {LIKELY}", style.DETECTION),
        ("Doubtful", "ELSE", style.DOUBTFUL),
        ("Confirmed", f"\"{REVIEW}\" = '{CONFIRMED}'", style.CONFIRMED),
        ("Rejected", f"\"{REVIEW}\" = '{REJECTED}'", style.REJECTED),
    ]
    _by_rules(layer, rules, "circle", 4)
    layer.setEditorWidgetSetup(layer.fields().lookupField(REVIEW), review_drop_down())
    layer.setDisplayExpression("'Rank ' || \"rank\"")
    _label_by_rank(layer)


def _diagnosed_bags(layer: QgsVectorLayer) -> None:
    role, flag = _newest(layer, "role"), _newest(layer, "flag")
    rules = [
        ("Positive", f"{role} = 'positive' AND {flag} IS NOT 'looks empty'", style.POSITIVE),
        ("Positive, looks empty", f"{flag} = 'looks empty'", style.FLAGGED),
        ("Negative", f"{role} = 'negative' AND {flag} IS NOT 'holds target'", style.NEGATIVE),
        ("Negative, holds target", f"{flag} = 'holds target'", style.FLAGGED_NEGATIVE),
        ("Not used", "ELSE", style.UNUSED),
    ]
    _by_rules(layer, rules)


def _classified_bags(layer: QgsVectorLayer) -> None:
    predicted = _newest(layer, "predicted")
    rules = [
        ("Holds the target", f"{predicted} = 1", style.POSITIVE),
        ("Does not", f"{predicted} = 0", style.NEGATIVE),
        ("No valid pixel", "ELSE", style.UNUSED),
    ]
    _by_rules(layer, rules)


def _scored_truth(layer: QgsVectorLayer) -> None:
    status = _newest(layer, "status")
    rules = [
        ("Found", f"{status} = 'found'", style.CONFIRMED),
        ("Missed", f"{status} = 'missed'", style.REJECTED),
        ("Not scored", "ELSE", style.UNUSED),
    ]
    _by_rules(layer, rules, "square", 6)


def _marks(colour: str, mark: str, mm: float, layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(_symbol(layer, colour, mark, mm)))


def _ramp(layer: QgsRasterLayer, stops: list[float], labels: list[str]) -> None:
    low, high, colours = stops[0], stops[-1], [QColor(name) for name in style.RAMP]
    inner = [QgsGradientStop((stops[k] - low) / (high - low), colours[k]) for k in (1, 2)]
    ramp = QgsColorRampShader(
        low, high, QgsGradientColorRamp(colours[0], colours[-1], False, inner)
    )
    ramp.setColorRampItemList(list(map(ramp.ColorRampItem, stops, colours, labels)))
    legend = QgsColorRampLegendNodeSettings()
    legend.setMinimumLabel(labels[0])
    legend.setMaximumLabel(labels[-1])
    ramp.setLegendSettings(legend)
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    renderer.setShader(shader)
    layer.setRenderer(renderer)


def _composite(layer: QgsRasterLayer, bands: tuple[int, ...], white: float) -> None:
    renderer = QgsMultiBandColorRenderer(layer.dataProvider(), *bands)
    for colour in ("Red", "Green", "Blue"):
        stretch = QgsContrastEnhancement(Qgis.DataType.Float32)
        linear = QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        stretch.setContrastEnhancementAlgorithm(linear)
        stretch.setMinimumValue(0)
        stretch.setMaximumValue(white)
        getattr(renderer, f"set{colour}ContrastEnhancement")(stretch)
    layer.setRenderer(renderer)


def _by_rules(
    layer: QgsVectorLayer, rules: list[Rule], mark: str = "cross2", mm: float = 3
) -> None:
    root = QgsRuleBasedRenderer.Rule(None)
    for title, expression, colour in rules:
        symbol = _symbol(layer, colour, mark, mm)
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, filterExp=expression, label=title))
    layer.setRenderer(QgsRuleBasedRenderer(root))


def _symbol(layer: QgsVectorLayer, colour: str, mark: str, mm: float) -> QgsSymbol:
    """Draw only outlines, so that the raster shows. A polygon may be a pixel, so it gets a mark."""
    outline = {"color": "transparent", "outline_color": colour, "outline_width": "0.5"}
    marker = QgsMarkerSymbol.createSimple(outline | {"name": mark, "size": str(mm)})
    if layer.geometryType() == Qgis.GeometryType.Point:
        return marker
    if layer.geometryType() == Qgis.GeometryType.Line:
        return QgsLineSymbol.createSimple({"color": colour, "width": "0.6"})
    if mark == "cross2":  # bags are drawn by hand, and large enough to see
        return QgsFillSymbol.createSimple(outline)
    symbol = QgsFillSymbol.createSimple(outline | {"outline_width": "0.2"})
    centre = QgsCentroidFillSymbolLayer()
    centre.setSubSymbol(marker)
    centre.setPointOnSurface(True)
    centre.setPointOnAllParts(False)
    symbol.appendSymbolLayer(centre)
    return symbol


def _label_by_rank(layer: QgsVectorLayer) -> None:
    text = QgsTextFormat()
    text.setColor(QColor("white"))
    text.buffer().setEnabled(True)
    text.buffer().setColor(QColor("black"))
    text.buffer().setSize(0.7)
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.placement, labels.dist = "rank", Qgis.LabelPlacement.AroundPoint, 2.5
    labels.centroidInside = True
    labels.setFormat(text)
    # Where labels collide, the better rank wins.
    first = QgsProperty.fromExpression('10 / sqrt("rank")')
    labels.dataDefinedProperties().setProperty(QgsPalLayerSettings.Property.Priority, first)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _newest(layer: QgsVectorLayer, name: str) -> str:
    """Name an added field, which has a suffix if the user's layer had one like it."""
    names = [one for one in layer.fields().names() if re.fullmatch(rf"{name[:8]}\w?(_\d+)?", one)]
    return QgsExpression.quotedColumnRef(names[-1] if names else name)


SCORES = Look(None, 1)
ABUNDANCES = Look(_abundances, 1)
EXAMPLE_SCENE = Look(_true_colour, 1)
DIAGNOSED_BAGS = Look(_diagnosed_bags, 2)
CLASSIFIED_BAGS = Look(_classified_bags, 2)
SCORED_TRUTH = Look(_scored_truth, 2)
TRUE_TARGETS = Look(partial(_marks, style.TRUTH, "square", 6), 2)
GPS_POINTS = Look(partial(_marks, style.POSITIVE, "cross2", 3), 3)
DETECTIONS = Look(_detections, 3)
