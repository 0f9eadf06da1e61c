"""What a band's name says: which band of which sensor it is, or that it is no spectrum at all."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple


class Known(NamedTuple):
    """A band's `common` name, which sensors share, and its `centre` and `width` in nm."""

    common: str
    centre: float
    width: float


def _table(text: str) -> dict[str, Known]:
    rows = (row.split() for row in text.split(";"))
    return {key: Known(common, float(centre), float(width)) for key, common, centre, width in rows}


# The figures are the makers': ESA's for Sentinel-2A, and those of the USGS and of Planet.
MSI = _table(
    "b1 coastal 442.7 21; b2 blue 492.4 66; b3 green 559.8 36; b4 red 664.6 31; "
    "b5 rededge 704.1 15; b6 rededge2 740.5 15; b7 rededge3 782.8 20; b8 nir 832.8 106; "
    "b8a nir08 864.7 21; b9 nir09 945.1 20; b10 cirrus 1373.5 31; b11 swir1 1613.7 91; "
    "b12 swir2 2202.4 175"
)
OLI = _table(
    "b1 coastal 443 16; b2 blue 482 60; b3 green 561.4 57; b4 red 654.6 37; b5 nir 864.7 28; "
    "b6 swir1 1608.9 85; b7 swir2 2200.7 187"
)
TM = _table(
    "b1 blue 485 70; b2 green 560 80; b3 red 660 60; b4 nir 835 130; b5 swir1 1650 200; "
    "b7 swir2 2215 270"
)
SUPERDOVE = _table(
    "b1 coastal 443 20; b2 blue 490 50; b3 greeni 531 36; b4 green 565 36; b5 yellow 610 20; "
    "b6 red 665 31; b7 rededge 705 15; b8 nir 865 40"
)
USUAL = _table("1 blue 480 60; 2 green 555 60; 3 red 660 50; 4 nir 840 100")
COMMON = {one.common: one for table in (SUPERDOVE, MSI, USUAL) for one in table.values()}
SENSORS = {  # by what a file's name starts with or holds
    r"(?<![a-z])L[CO]0[89]|HLS\.L30|landsat.?[89]": ("Landsat 8 or 9", OLI),
    r"(?<![a-z])L[TE]0[457]|landsat.?[457]": ("Landsat 4 to 7", TM),
    r"(?<![a-z])S2[A-D_]|MSIL|HLS\.S30|sentinel.?2|T\d\d[A-Z]{3}_\d{8}T": ("Sentinel-2", MSI),
}
RGB = ("red", "green", "blue")
_ALIASES = {
    **dict.fromkeys(("coastalblue", "coastalaerosol", "aerosol"), "coastal"),
    **dict.fromkeys(("nearinfrared", "nir1", "nearir", "nirbroad"), "nir"),
    **{"swir16": "swir1", "swir22": "swir2", "rededge1": "rededge", "nirnarrow": "nir08"},
    **{"r": "red", "g": "green", "b": "blue", "n": "nir", "greenii": "green"},
}
_QUALITY = re.compile(
    r"aot|wvp|scl|tci[rgb]?|cld|snw|cl[mp]|(sr|st)?qa.*|msk.*|udm2?.*|fmask|datamask|cloud.*|"
    r"stb\d+|st[a-z]+(?:rad|sd|dist|mis|ran)|sratmosopacity|srcloudqa|[sv][az]a"
)
_NUMBERED = re.compile(r"(sr|toa)?b(?:and)?0*(\d+a?)")


def plain(name: str) -> str:
    """Spell a band's `name` so that `B04`, `b4` and `SR_B4` agree, as `Red` and `red` do."""
    word = re.sub(r"[\W_]", "", name.casefold())
    numbered = _NUMBERED.fullmatch(word)
    return f"b{numbered[2]}" if numbered else _ALIASES.get(word, word)


def is_quality(name: str) -> bool:
    """Return whether a band's name says that it holds flags, haze, heat or angles."""
    return bool(_QUALITY.fullmatch(plain(name)))


def rgb_numbers(names: Sequence[str]) -> tuple[int, ...]:
    """Return the numbers of the first bands called red, green and blue, or none unless all are."""
    words = [_colour(name) for name in names]
    # B4 is red on Sentinel-2 and Landsat 8. Names from B1 on may be a mere count.
    for rgb in (RGB, ("b4", "b3", "b2")):
        if set(rgb) <= set(words) and (rgb is RGB or "b1" not in words):
            return tuple(words.index(word) + 1 for word in rgb)
    return ()


def _colour(name: str) -> str:
    """Find the colour in a name such as `Band 3 (Red)`. A bare `Band 4` is of no sensor."""
    words = set(re.findall(r"[a-z]+", name.casefold()))
    if len(colours := words & set(RGB)) == 1 and not words & {"edge", "infra"}:
        return colours.pop()
    return "" if "band" in words else plain(name)


def split_file_name(file: str) -> tuple[str, str] | None:
    """Split a band file's name into what it shares with the others, and the band's name."""
    stem = re.sub(r"(?i)(_\d\dm)?(_\(raw\))?\.\w+$", "", re.split(r"[/\\]", file)[-1])
    starts = [0, *(found.end() for found in re.finditer(r"[-_. ]", stem))]
    for at in starts[-3:]:
        word = plain(stem[at:])
        if word in COMMON or re.fullmatch(r"b\d{1,3}a?", word) or is_quality(word):
            return stem[:at], stem[at:]
    return None


def identify(names: Sequence[str], hint: str) -> tuple[str, list[Known | None]] | None:
    """Return the sensor whose bands have these names, and what is known of each band.

    A band that is no part of the spectrum gets `None`. The `hint` is the name of the file, without
    which a mere count such as B1 to B7 says nothing.
    """
    words = ["" if is_quality(name) else plain(name) for name in names]
    spectral = [word for word in words if word]
    if len(spectral) < 2 or len(set(spectral)) < len(spectral):
        return None
    if set(spectral) <= COMMON.keys():
        table = {one.common: one for one in SUPERDOVE.values()} if "greeni" in words else COMMON
        return "common names", [table.get(word, COMMON.get(word)) for word in words]
    if any(name.casefold().startswith("band") for name in names):  # as GDAL numbers any stack
        return None
    sensor = next((one for key, one in SENSORS.items() if re.search(key, hint, re.I)), None)
    sensor = sensor or _by_names(names, spectral)
    if sensor is None:
        return None
    title, table = sensor
    others = set() if table is MSI else {"b6", "b8", "b9", "b10", "b11"}  # heat, pan and cirrus
    if not set(spectral) <= table.keys() | others or len(table.keys() & set(spectral)) < 2:
        return None
    return title, [table.get(word) for word in words]


def _by_names(names: Sequence[str], spectral: list[str]) -> tuple[str, dict[str, Known]] | None:
    oli, tm, msi = SENSORS.values()
    if any(name.casefold().startswith("sr_b") for name in names):
        return tm if "b6" not in spectral and {"b1", "b5", "b7"} <= set(spectral) else oli
    has_gap = {"b2", "b3", "b4", "b8"} <= set(spectral) and not {"b5", "b6", "b7"} <= set(spectral)
    is_level_2 = {"b8", "b11", "b12"} <= set(spectral) and "b10" not in spectral
    return msi if "b8a" in spectral or has_gap or is_level_2 else None
