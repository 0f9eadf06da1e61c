"""A STAC item, whose assets state their bands by the eo and raster extensions, or by STAC 1.1."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urljoin, urlparse
from urllib.request import url2pathname

from ...errors import BagsightError
from ..raster.band_names import is_quality, plain
from .delivery import Delivery
from .landsat import CLOUD_BITS
from .product import Channel, Clouds, Product, reader
from .sentinel2 import CLOUD_CLASSES

Json = Mapping[str, Any]
REFLECTED_UM = 3.0  # beyond which a band sees heat
NO_SPECTRUM = {"thumbnail", "overview", "visual", "metadata"}
SCHEMES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}
_RASTER = re.compile(r"(?i)\.(tiff?|jp2|img|vrt)(\?|$)")


def is_item(raster: object) -> bool:
    """Whether a raster is a pystac item, or an item's JSON as a dictionary."""
    if isinstance(raster, Mapping):
        return "assets" in raster
    return hasattr(raster, "stac_extensions") and hasattr(raster, "geometry")


@reader(r"(?P<id>.+)\.(geo)?json", is_generic=True)
def _read(delivery: Delivery, _: re.Match[str]) -> Product | None:
    item = json.loads(delivery.text(delivery.picked)) if delivery.picked else {}
    return product_of(item, delivery.picked) if "stac_version" in item else None


def product_of(item: Any, path: str = "") -> Product:  # noqa: ANN401 (pystac is optional)
    """Describe a STAC item. `path` is the file that it was read from, if any."""
    item = item if isinstance(item, Mapping) else item.to_dict(transform_hrefs=False)
    own = next((link["href"] for link in item.get("links", ()) if link["rel"] == "self"), "")
    assets = {
        key: {**one, "href": _for_gdal(one["href"], path or own)}
        for key, one in item["assets"].items()
    }
    is_offset_off = item.get("properties", {}).get("earthsearch:boa_offset_applied")
    found: dict[object, Channel] = {}
    # A band may be there in several formats, and at several resolutions.
    for key in sorted(
        assets, key=lambda key: ("jp2" in assets[key]["href"], assets[key].get("gsd", 0))
    ):
        for channel in _channels(key, assets[key], item.get("properties", {}), bool(is_offset_off)):
            found.setdefault(channel.centre if channel.centre > 0 else channel.name, channel)
    channels = sorted((one for one in found.values() if one.centre > 0), key=lambda one: one.centre)
    channels = channels or [*found.values()]
    if len(channels) < 2:
        raise BagsightError(
            f"The STAC item '{item.get('id')}' describes under two spectral bands. Its assets need "
            "'eo:bands' or 'bands'. Or give the address of the one raster that holds them."
        )
    hrefs = {plain(key): one["href"] for key, one in assets.items()}
    clouds = [Clouds(hrefs["scl"], values=CLOUD_CLASSES)] if "scl" in hrefs else []
    clouds += [Clouds(hrefs["qapixel"], bits=CLOUD_BITS)] if "qapixel" in hrefs else []
    return Product(f"the STAC item {item.get('id')}", channels, clouds, [path] if path else [])


def _channels(key: str, asset: Json, shared: Json, is_offset_off: bool) -> Iterator[Channel]:
    is_raster = _RASTER.search(asset["href"]) or re.search("tiff|jp2", asset.get("type", ""))
    if not is_raster or NO_SPECTRUM & {key, *asset.get("roles", ())} or is_quality(key):
        return
    spectral = asset.get("eo:bands") or asset.get("bands") or []
    stored = asset.get("raster:bands", [])
    if not spectral and len(stored) > 1:
        spectral = shared.get("eo:bands", [])
    if not spectral and "eo:center_wavelength" in asset:
        spectral = [{}]  # the asset describes its one band itself
    for at, band in enumerate(spectral):
        layers = (asset, *stored[at : at + 1], band)
        about = {name.rpartition(":")[2]: value for one in layers for name, value in one.items()}
        centre, width = (
            float(about.get(n) or "nan") for n in ("center_wavelength", "full_width_half_max")
        )
        common = plain(about.get("common_name") or "")
        unit = 1 if centre > 100 else 1000
        if common in ("pan", "cirrus") or centre * unit > 1000 * REFLECTED_UM:
            continue
        gain = about.get("scale") or 1
        offset = 0 if is_offset_off else about.get("offset") or 0
        nodata = float("nan" if about.get("nodata") is None else about["nodata"])
        storage = gain, offset, nodata
        # Sentinel-2's three bands on the red edge share one common name.
        common = "" if common == "rededge" else common
        name = str(band.get("name") or key)
        yield Channel(
            name, asset["href"], at + 1, centre * unit, width * unit, *storage, common=common
        )


def _for_gdal(href: str, base: str) -> str:
    is_remote = "://" in base and not base.startswith("file:")
    href = urljoin(base, href) if is_remote else href
    scheme, _, rest = href.partition("://")
    if scheme in ("http", "https"):
        return f"/vsicurl/{href}"
    if scheme == "file":
        return url2pathname(urlparse(href).path)
    return (
        SCHEMES[scheme] + rest if scheme in SCHEMES else os.path.join(os.path.dirname(base), href)
    )
