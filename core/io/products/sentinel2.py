"""Sentinel-2 Level 1C and Level 2A, as ESA's Products Specification Document lays them out."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import BagsightError
from ..raster.band_names import MSI, plain, split_file_name
from ..raster.opening import open_dataset
from .delivery import Delivery, base_name, figure
from .product import Channel, Clouds, Product, present, reader, refusal

METADATA = r"MTD_MSIL(1C|2A)\.xml|product_metadata\.xml"
CLOUD_CLASSES = 3, 8, 9, 10  # of SCL: shadow, cloud of medium and high probability, and cirrus
FIRST_OFFSET_DAY = "20220125"  # of baseline 04.00
OFFSET, QUANTIFICATION = -1000, 10_000
SOURCE = "the Copernicus Data Space"
_BAND = r"B(0[1-9]|1[0-2]|8A)(_\d\dm)?\.(jp2|tiff?)"


@reader(rf"{METADATA}|manifest\.safe|(?P<scene>T\d\d[A-Z]{{3}}_(?P<day>\d{{8}})T\d{{6}}_)?{_BAND}")
def _read(delivery: Delivery, match: re.Match[str]) -> Product | None:
    delivery = _whole(delivery)
    if len(found := delivery.all(METADATA)) > 1:
        raise BagsightError(f"There are {len(found)} Sentinel-2 products there. Give one's folder.")
    metadata = found[0] if found else None
    if not metadata and not match["scene"]:
        if match[0].lower() == "manifest.safe":
            raise refusal(match[0], "of no Sentinel-2 Level 1C or 2A product", f"one from {SOURCE}")
        return None  # files such as B04.tif may be of any sensor
    scene = match["scene"] or ".*"
    files = _finest(delivery.all(scene + _BAND))
    table = dict(MSI)
    scales = dict.fromkeys(MSI, (1 / QUANTIFICATION, 0.0))
    doubts = []
    is_level_1 = "b10" in files
    if metadata:
        root = delivery.xml(metadata)
        is_level_1 = "1C" in root.tag
        tags = ("QUANTIFICATION_VALUE", "BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE")
        offsets = [*root.iter("BOA_ADD_OFFSET"), *root.iter("RADIO_ADD_OFFSET")]
        by_id = {int(one.attrib["band_id"]): float(one.text or "") for one in offsets}
        full = figure(root, *tags)
        scales = {key: (1 / full, (by_id[k] if by_id else 0) / full) for k, key in enumerate(MSI)}
        for band in root.iter("Spectral_Information"):
            key = plain(band.attrib["physicalBand"])
            table[key] = MSI[key]._replace(centre=figure(band, "CENTRAL"))
    elif match["day"] >= FIRST_OFFSET_DAY:
        scales = dict.fromkeys(MSI, (1 / QUANTIFICATION, OFFSET / QUANTIFICATION))
    else:
        doubts.append(
            "The Sentinel-2 bands are read with no offset, but a scene that was processed again "
            "after January 2022 has one. Put the product's MTD_MSIL*.xml beside them."
        )
    title = f"Sentinel-2 Level {'1C' if is_level_1 else '2A'}"
    wanted = {key: files.get(key) for key in MSI if key != "b10"}  # which sees only cirrus
    by_band = replace(delivery, picked=files.get(_band_of(delivery.picked), ""))
    doubts += present(title, {_name(key): file for key, file in wanted.items()}, by_band, SOURCE)
    channels = [
        Channel.of(_name(key), file, table[key], *scales[key], 0)
        for key, file in wanted.items()
        if file
    ]
    notes = []
    if channels[0].offset and _is_offset_already(channels):
        channels = [replace(one, offset=0) for one in channels]
        notes.append("The bands hold values far under 1000, so their offset is already taken off.")
    clouds = [
        Clouds(one, values=CLOUD_CLASSES) for one in delivery.all(rf"{scene}SCL.*\.(jp2|tiff?)")[:1]
    ]
    clouds = clouds or [Clouds(one, (1, 2)) for one in delivery.all(r"MSK_CLASSI_B00\.jp2")[:1]]
    return Product(title, channels, clouds, found, notes=notes, doubts=doubts)


def _whole(delivery: Delivery) -> Delivery:
    """From a picked file, go up to the folder that has the metadata, or that has all the bands."""
    if delivery.archive or not delivery.picked:
        return delivery
    folders = list(Path(delivery.picked).parents)[:5]
    for at, folder in enumerate(folders):
        is_own = at == 0 or folders[at - 1].name == "GRANULE"
        if is_own and (folder / "GRANULE").is_dir():
            return Delivery.of_folder(folder, delivery.picked)
    if re.fullmatch(r"R\d\dm", folders[0].name):
        return Delivery.of_folder(folders[1], delivery.picked, 2)
    return delivery


def _band_of(file: str) -> str:
    return plain(parts[1]) if (parts := split_file_name(file)) else ""


def _name(key: str) -> str:
    return f"B{key[1:].upper():0>2}"


def _finest(files: list[str]) -> dict[str, str]:
    """Return each band's finest file, as 10m sorts before 20m. Masks end in bands' names too."""
    images = [file for file in files if not base_name(file).upper().startswith("MSK_")]
    return {_band_of(file): file for file in sorted(images, key=base_name, reverse=True)}


def _is_offset_already(channels: list[Channel]) -> bool:
    """Whether a catalogue has taken the offset off the values, and left it in the metadata."""
    for one in channels[:4]:  # in which some ground is always dark
        if one.file.lower().endswith(".jp2"):
            return False
        with open_dataset(one.file, {}) as file:
            values = file.read(1, out_shape=tuple(min(side, 256) for side in file.shape))
            if file.offsets[0]:
                return False
        if values.any() and np.quantile(values[values > 0], 0.02) < -0.8 * OFFSET:
            return True
    return False
