"""Landsat Collection 2, as the USGS's Data Format Control Books lay it out."""

import json
import math
import re

from ..raster.band_names import OLI, TM
from .delivery import Delivery
from .product import Channel, Clouds, Product, present, reader, refusal

CLOUD_BITS = 0b11111  # of QA_PIXEL: fill, dilated cloud, cirrus, cloud and shadow
LEVEL_2 = 2.75e-5, -0.2
SOURCE = "the USGS's EarthExplorer"
Groups = dict[str, dict[str, str]]


@reader(
    r"(?P<id>L(?P<sensor>[COTEM])(?P<craft>0\d)_L(?P<level>[12])\w\w_\d{6}_\d{8}_\d{8}_"
    r"(?P<collection>\d\d)_\w\w)_(MTL\.(txt|xml|json)|(SR_)?B\d\.TIFF?)"
)
def _read(delivery: Delivery, match: re.Match[str]) -> Product:
    scene, level, is_oli = match["id"], int(match["level"]), int(match["craft"]) >= 8
    if match["collection"] != "02" or match["sensor"] in ("M", "T" * is_oli):
        what = "of Landsat Collection 1" if match["collection"] != "02" else "of MSS or TIRS alone"
        raise refusal(match[0], what, f"a Collection 2 Level 2 scene from {SOURCE}")
    title, table = f"Landsat {int(match['craft'])} Level {level}", OLI if is_oli else TM
    names = {"SR_" * (level == 2) + key.upper(): known for key, known in table.items()}
    files = {name: delivery.first(rf"{scene}_{name}\.TIFF?") for name in names}
    metadata = delivery.first(rf"{scene}_MTL\.(txt|xml|json)")
    if level == 1 and not metadata:
        raise refusal(match[0], "a Level 1 band with no MTL file beside it", f"that from {SOURCE}")
    doubts = present(title, files, delivery, SOURCE)
    groups = _groups(delivery, metadata) if metadata else {}
    channels = [
        Channel.of(name, file, names[name], *_scale(groups, level, name[-1]), 0)
        for name, file in files.items()
        if file
    ]
    quality = delivery.first(rf"{scene}_QA_PIXEL\.TIFF?")
    return Product(
        title + " reflectance at the top of the air" * (level == 1),
        channels,
        [Clouds(quality, bits=CLOUD_BITS)] if quality else [],
        [metadata] if metadata else [],
        doubts=doubts,
    )


def _scale(groups: Groups, level: int, band: str) -> tuple[float, float]:
    """The two levels keep different factors under the same keys, in different groups."""
    if not groups and level == 2:
        return LEVEL_2
    name = "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS" if level == 2 else "LEVEL1_RADIOMETRIC_RESCALING"
    gain, offset = (float(groups[name][f"REFLECTANCE_{k}_BAND_{band}"]) for k in ("MULT", "ADD"))
    height = 90 if level == 2 else float(groups["IMAGE_ATTRIBUTES"]["SUN_ELEVATION"])
    return gain / math.sin(math.radians(height)), offset / math.sin(math.radians(height))


def _groups(delivery: Delivery, name: str) -> Groups:
    if name.lower().endswith(".xml"):
        return {
            group.tag: {one.tag: one.text or "" for one in group} for group in delivery.xml(name)
        }
    if name.lower().endswith(".json"):
        return dict(json.loads(delivery.text(name))["LANDSAT_METADATA_FILE"])
    groups: Groups = {"": {}}
    for line in delivery.text(name).splitlines():
        key, _, value = (part.strip(' \t"') for part in line.partition("="))
        if key == "GROUP":
            groups[value] = {}
        else:
            next(reversed(groups.values()))[key] = value
    return groups
