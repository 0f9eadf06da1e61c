"""How each output is styled when QGIS loads it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsCentroidFillSymbolLayer,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsContrastEnhancement,
    QgsEditorWidgetSetup,
    QgsExpression,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsLineSymbol,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsPalLayerSettings,
    QgsProperty,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsRuleBasedRenderer,
    QgsSimpleLineSymbolLayer,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ...core.data import style
from ...core.data.model import TARGET
from ...core.data.options import LIKELY
from ...core.data.sample import ANSWER, POINT, STRATUM, offered_answers
from ...core.data.sources import (
    BACKGROUND,
    CLASS,
    CONFIRMED,
    REJECTED,
    REVIEW,
    UNKNOWN,
    RasterSource,
)
from .features import NULL_CHOICE, review_drop_down

Style = Callable[[QgsMapLayer], None]
Colours = Callable[[Sequence[str]], list[str]]  # of some classes
Rule = tuple[str, str, str]  # a legend's title, an expression, a colour
SCORE_OPACITIES = 0, 0, 230, 255  # at the ramp's stops
DOUBTFUL_IDS = "bagsight_doubtful"  # a variable of the layer of marks
VERDICTS = [
    ("Confirmed", f"\"{REVIEW}\" = '{CONFIRMED}'", style.CONFIRMED),
    ("Rejected", f"\"{REVIEW}\" = '{REJECTED}'", style.REJECTED),
]


@dataclass(frozen=True)
class Look:
    """How an output is shown. With no `style` it gets a ramp; a higher `level` lies on top."""

    style: Style | None
    level: int


def score_style(path: str) -> Callable[[QgsRasterLayer], None]:
    """Return the style of a map of scores, in which the imagery shows through the low scores.

    QGIS's own stretch goes by a sample of the pixels, and so loses rare targets.
    """
    from ...core.io.maps.score_map import open_scores

    with open_scores(RasterSource(path)) as surface:
        spread = surface.spread
    return partial(_ramp, stops=spread.stops, labels=spread.stop_labels, opacities=SCORE_OPACITIES)


def _classes(layer: QgsRasterLayer) -> None:
    from ...core.io.maps.map_file import class_names

    names = class_names(layer.source())
    colours = map(QColor, ["transparent", *style.class_colours(names)])
    entries = map(QgsPalettedRasterRenderer.Class, count(), colours, [style.NO_CLASS, *names])
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, [*entries]))
    node = layer.project() and layer.project().layerTreeRoot().findLayer(layer)
    if node is not None:  # QGIS folds the legend up, since the file's palette is long
        node.setExpanded(True)


def _certainty(layer: QgsRasterLayer) -> None:
    _ramp(layer, [*style.CERTAINTY_STOPS], [*style.CERTAINTY_LABELS])


def _class_polygons(layer: QgsVectorLayer) -> None:
    """A class keeps the colour that it has in the map, even if another has no polygon."""
    request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
    names = {one["value"]: one[CLASS] for one in layer.getFeatures(request)}
    colours = style.class_colours([names.get(k, "") for k in range(1, max(names, default=0) + 1)])
    categories = []
    for value, name in sorted(names.items()):
        symbol = QgsFillSymbol.createSimple({"color": colours[value - 1], "outline_width": "0.1"})
        categories.append(QgsRendererCategory(name, symbol, name))
    layer.setRenderer(QgsCategorizedSymbolRenderer(CLASS, categories))


def _abundances(layer: QgsRasterLayer) -> None:
    if layer.bandCount() < 4 or layer.bandName(1).endswith("target"):
        _ramp(layer, [0, 0.05, 0.3, 1], ["0", "0.05", "0.3", "1"])
    else:
        composite(layer, (1, 2, 3), [0] * 3, [1] * 3)


def _percent_cover(layer: QgsRasterLayer) -> None:
    _ramp(layer, [*style.COVER_STOPS], [*style.COVER_LABELS], names=style.COVER_RAMP)


def _true_colour(layer: QgsRasterLayer) -> None:
    from ...core.io.raster.scene import open_cube

    with open_cube(layer.source()) as cube:
        composite(layer, cube.bands.numbers[cube.bands.colours].tolist(), [0] * 3, [0.25] * 3)


def _detections(layer: QgsVectorLayer) -> None:
    likely = f'"{REVIEW}" IS NULL AND "confidence" >= {LIKELY}'
    classes = _by_value(layer, CLASS)
    if [name for name, *_ in classes] in ([], [TARGET]):  # the panel's verdicts call it so
        rules = [("Likely", likely, style.DETECTION)]
    else:
        rules = [(name, f"{likely} AND {rule}", colour) for name, rule, colour in classes]
        if len(classes) < len(layer.uniqueValues(layer.fields().lookupField(CLASS))):
            rules.append(("Likely", f'{likely} AND "{CLASS}" IS NULL', style.DETECTION))
    rules += [("Doubtful", "ELSE", style.DOUBTFUL), *VERDICTS]
    _by_rules(layer, rules, "circle", 4)
    layer.setEditorWidgetSetup(layer.fields().lookupField(REVIEW), review_drop_down())
    layer.setDisplayExpression("'Rank ' || \"rank\"")
    _label(layer, "rank", '10 / sqrt("rank")')  # where labels collide, the better rank wins


def _named_detections(layer: QgsVectorLayer) -> None:
    rules = _by_value(layer, _newest(layer, "material").strip('"'))
    _by_rules(layer, [*rules, (UNKNOWN, "ELSE", style.DOUBTFUL)], "circle", 4)


def _by_value(
    layer: QgsVectorLayer, field: str, colours: Colours = style.mark_colours
) -> list[Rule]:
    """Return a rule for each class or material in a field, if the layer has that."""
    if (column := layer.fields().lookupField(field)) < 0:
        return []
    names = sorted(
        one for one in layer.uniqueValues(column) if isinstance(one, str) and one != UNKNOWN
    )
    rules = (QgsExpression.createFieldEqualityExpression(field, name) for name in names)
    return [*zip(names, rules, colours(names))]


def _cover_labels(layer: QgsVectorLayer) -> None:
    _by_rules(layer, _by_value(layer, CLASS, style.class_colours))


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


def _sample_points(layer: QgsVectorLayer) -> None:
    """All strata look alike, so that the map's own answer does not sway the checker."""
    rules = [
        ("To check", f"coalesce(\"{ANSWER}\", '') = ''", style.POSITIVE),
        ("Checked", "ELSE", style.CONFIRMED),
    ]
    _by_rules(layer, rules, "circle", 3)
    strata = layer.uniqueValues(layer.fields().lookupField(STRATUM))
    answers = offered_answers(map(str, strata))
    choices = [{"not checked": NULL_CHOICE}, *({one: one} for one in answers)]
    drop_down = QgsEditorWidgetSetup("ValueMap", {"map": choices})
    layer.setEditorWidgetSetup(layer.fields().lookupField(ANSWER), drop_down)
    layer.setDisplayExpression(f'"{POINT}"')
    _label(layer, POINT)


def panel_marks(layer: QgsVectorLayer, cover: Mapping[str, str] | None = None) -> None:
    """Style the panel's marks. A mark may be one pixel, so each of a target gets a diamond.

    Marks of land `cover` have the colours of their classes, on a dark line that parts them from
    the live map.
    """
    is_negative = f"\"{CLASS}\" = '{BACKGROUND}'"
    _label(layer, f"nullif(nullif(\"{CLASS}\", '{BACKGROUND}'), '{TARGET}')")
    if cover is not None:
        is_of = partial(QgsExpression.createFieldEqualityExpression, CLASS)
        rules = [(name, is_of(name), colour) for name, colour in cover.items()]
        _by_rules(layer, [*rules, ("No class", "ELSE", style.UNUSED)])
        for rule in layer.renderer().rootRule().children():
            rule.symbol().insertSymbolLayer(0, QgsSimpleLineSymbolLayer(QColor("black"), 0.9))
        return
    rules = [
        ("Target here", f"NOT {is_negative}", style.POSITIVE),
        ("Not here", is_negative, style.NEGATIVE),
    ]
    _by_rules(layer, rules, "diamond", 3)
    root = layer.renderer().rootRule()
    is_doubtful = f"array_contains(string_to_array(@{DOUBTFUL_IDS}), to_string($id))"
    flag = _symbol(layer, style.FLAGGED, "triangle", 8)
    root.appendChild(QgsRuleBasedRenderer.Rule(flag, filterExp=is_doubtful, label="Doubtful"))


def panel_area(layer: QgsVectorLayer) -> None:
    """Style the panel's area of interest."""
    outline = {"color": "transparent", "outline_color": "white", "outline_style": "dash"}
    symbol = QgsFillSymbol.createSimple(outline | {"outline_width": "0.5"})
    symbol.insertSymbolLayer(0, QgsSimpleLineSymbolLayer(QColor("black"), 0.7))
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


def panel_rings(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    """Ring each point in the colour that its class will have in the finished list.

    Hundreds of rings would hide the imagery, so those are smaller.
    """
    is_of = partial(QgsExpression.createFieldEqualityExpression, CLASS)
    pairs = zip(names, style.mark_colours(names))
    mm = 5 if layer.featureCount() < 200 else 2.5
    _by_rules(layer, [(name, is_of(name), colour) for name, colour in pairs], "circle", mm)


def panel_verdicts(layer: QgsVectorLayer) -> None:
    """Style the panel's verdicts."""
    _by_rules(layer, VERDICTS, "circle", 6.5)
    layer.setEditorWidgetSetup(layer.fields().lookupField(REVIEW), review_drop_down())


def _marks(colour: str, mark: str, mm: float, layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(_symbol(layer, colour, mark, mm)))


def _ramp(
    layer: QgsRasterLayer,
    stops: list[float],
    labels: list[str],
    opacities: Sequence[int] = (255,) * 4,
    names: Sequence[str] = style.RAMP,
) -> None:
    low, high = stops[0], stops[-1]
    colours = [QColor(name) for name in names]
    for colour, opacity in zip(colours, opacities):
        colour.setAlpha(opacity)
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


def composite(
    layer: QgsRasterLayer, bands: Sequence[int], lows: Sequence[float], highs: Sequence[float]
) -> None:
    """Show three bands as red, green and blue, each stretched between its low and its high."""
    renderer = QgsMultiBandColorRenderer(layer.dataProvider(), *bands)
    for colour, low, high in zip(("Red", "Green", "Blue"), lows, highs):
        stretch = QgsContrastEnhancement(Qgis.DataType.Float32)
        linear = QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        stretch.setContrastEnhancementAlgorithm(linear)
        stretch.setMinimumValue(low)
        stretch.setMaximumValue(high)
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


def _label(layer: QgsVectorLayer, words: str, priority: str = "5") -> None:
    text = QgsTextFormat()
    text.setColor(QColor("white"))
    text.buffer().setEnabled(True)
    text.buffer().setColor(QColor("black"))
    text.buffer().setSize(0.7)
    labels = QgsPalLayerSettings()
    labels.fieldName = words
    labels.isExpression = not words.isidentifier()
    labels.placement = Qgis.LabelPlacement.AroundPoint
    labels.dist = 2.5
    labels.centroidInside = True
    labels.setFormat(text)
    first = QgsProperty.fromExpression(priority)
    labels.dataDefinedProperties().setProperty(QgsPalLayerSettings.Property.Priority, first)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _newest(layer: QgsVectorLayer, name: str) -> str:
    """Name an added field, which has a suffix if the user's layer had one like it."""
    names = [one for one in layer.fields().names() if re.fullmatch(rf"{name[:8]}\w?(_\d+)?", one)]
    return QgsExpression.quotedColumnRef(names[-1] if names else name)


SCORES = Look(None, 1)
ABUNDANCES = Look(_abundances, 1)
PERCENT_COVER = Look(_percent_cover, 1)
IMAGERY = Look(_true_colour, 1)
DIAGNOSED_BAGS = Look(_diagnosed_bags, 2)
CLASSIFIED_BAGS = Look(_classified_bags, 2)
SCORED_TRUTH = Look(_scored_truth, 2)
TRUE_TARGETS = Look(partial(_marks, style.TRUTH, "square", 6), 2)
GPS_POINTS = Look(partial(_marks, style.POSITIVE, "cross2", 3), 3)
DETECTIONS = Look(_detections, 3)
NAMED_DETECTIONS = Look(_named_detections, 3)
CLASSES = Look(_classes, 1)
CERTAINTY = Look(_certainty, 0)
CLASS_POLYGONS = Look(_class_polygons, 2)
COVER_LABELS = Look(_cover_labels, 2)
SAMPLE_POINTS = Look(_sample_points, 3)
SAMPLE_CELLS = Look(partial(_marks, style.POSITIVE, "cross2", 3), 2)
TABLE = Look(lambda layer: None, 2)
