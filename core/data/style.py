"""The colours that the layers and the report share."""

import colorsys
import re
from collections.abc import Sequence

RAMP = ("#0b0b1a", "#3b1a63", "#e5502f", "#fcf6a4")  # at a map's four stops
CERTAINTY_STOPS = 0.0, 0.4, 0.7, 1.0
CERTAINTY_LABELS = tuple(f"{stop:.0%}" for stop in CERTAINTY_STOPS)
COVER_RAMP = ("#f7f4dc", "#c2dd8a", "#4aa456", "#00401f")  # at the `COVER_STOPS`
COVER_STOPS = 0.0, 10.0, 40.0, 100.0  # percent; close at first, so that sparse cover shows
COVER_LABELS = tuple(f"{stop:g}%" for stop in COVER_STOPS)
DETECTION, DOUBTFUL, CONFIRMED, REJECTED = "#00e5ff", "#c5d0da", "#39e75f", "#ff5c7a"
POSITIVE, NEGATIVE, UNUSED = "#ffd92f", "#5b9bff", "#9e9e9e"
FLAGGED, FLAGGED_NEGATIVE = "#ff3b30", "#e040fb"
TRUTH = "#ff9f1c"
NO_CLASS = "no class"
PALETTE = ("#e6ab02", "#1b9e77", "#d95f02", "#7570b3", "#e7298a", "#66a61e", "#a6761d", "#17becf")
MARKS = (DETECTION, "#ffb000", "#e066ff", "#f5ff3d", "#4d8dff", "#ff6a00", "#9dffd0", "#b5a3ff")
# A class that is named for a common land cover gets the colour that a reader expects of it.
USUAL_COLOURS = {
    "water|lake|river|pond|sea": "#2f7fd0",
    "forest|wood|woodland|tree": "#1c6b34",
    "grass|grassland|meadow|pasture": "#9ccf62",
    "field|crop|cropland|farmland": "#ead68a",
    "road|street|asphalt": "#6e6e78",
    "urban|village|town|building|roof": "#cf3f3f",
}


def mark_colours(names: Sequence[str]) -> list[str]:
    """Return for each class of detections a colour that shows well on imagery."""
    return [MARKS[number % len(MARKS)] for number in range(len(names))]


def class_colours(names: Sequence[str]) -> list[str]:
    """Return a different colour for each class: its usual one, or else the next that is free."""
    colours: list[str] = []
    for number, name in enumerate(names):
        free = [one for one in (*_usual_colours(name), *PALETTE) if one not in colours]
        colours.append(free[0] if free else _generated_colour(number))
    return colours


def _usual_colours(name: str) -> list[str]:
    return [
        colour
        for words, colour in USUAL_COLOURS.items()
        if re.search(rf"(?i)\b({words})s?\b", name)
    ]


def _generated_colour(number: int) -> str:
    """Step round the hues by the golden angle, so that classes in a row differ clearly."""
    hue = number * 0.382 % 1
    saturation = 0.4 + (number % 3) / 4
    brightness = 0.95 - (number % 2) / 3
    rgb = colorsys.hsv_to_rgb(hue, saturation, brightness)
    return "#" + bytes(round(255 * value) for value in rgb).hex()
