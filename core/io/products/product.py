"""What every reader returns: a product's bands, where each is stored, and its clouds."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ... import log
from ...data.arrays import Flags
from ...errors import BagsightError
from ..raster.band_names import Known
from .arrays import Arrays
from .delivery import Delivery, base_name

RADIANCE = (
    "holds radiance. You can learn a target on it, but a library's reflectance will not match: for "
    "that, download"
)


@dataclass(frozen=True)
class Channel:
    """One band of a product.

    Args:
        name, common: What its maker calls it, and any name that other sensors share.
        file, band: The raster that holds it, and its number there, or among the HDF arrays' bands.
        centre, width: In nm, or NaN if unknown.
        gain, offset, nodata: How its values are stored.
        is_good: False if the maker marks it as bad.
        is_short: Whether its file covers less ground than the others'.
    """

    name: str
    file: str = ""
    band: int = 1
    centre: float = np.nan
    width: float = np.nan
    gain: float = 1.0
    offset: float = 0.0
    nodata: float = np.nan
    is_good: bool = True
    common: str = ""
    is_short: bool = False

    @classmethod
    def of(cls, name: str, file: str, known: Known, *storage: float, band: int = 1) -> Channel:
        """Make the `known` band of a `name`, which is that `band` of a `file`.

        Its `storage` is the gain, the offset and the nodata value.
        """
        gain, offset, nodata = storage
        return cls(name, file, band, *known[1:], gain, offset, nodata, common=known.common)


@dataclass(frozen=True)
class Clouds:
    """Where a `store`, which is a raster or HDF arrays, flags cloud or its shadow.

    A pixel is flagged if any of the `bands` has one of the `bits` set, or else one of the `values`.
    """

    store: str | Arrays
    bands: Sequence[int] = (1,)
    values: Sequence[int] = (1,)
    bits: int = 0

    def flags(self, stored: np.ndarray) -> Flags:
        """Flag the pixels by their `stored` numbers, a row to a pixel."""
        if self.bits:
            return (stored.astype(np.int64) & self.bits).any(axis=1)
        return np.isin(stored, self.values).any(axis=1)


@dataclass(frozen=True)
class Product:
    """A sensor's product.

    Args:
        title: Its sensor and level.
        channels, clouds: Its spectral bands alone, and its flags.
        metadata: The files that describe it.
        arrays: Where the bands lie, if in an HDF file.
        notes, doubts: What was assumed, and what the user should be warned of.
    """

    title: str
    channels: Sequence[Channel]
    clouds: Sequence[Clouds] = ()
    metadata: Sequence[str] = ()
    arrays: Arrays | None = None
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()


def spectrum_of(
    centres: Sequence[float] | np.ndarray,
    widths: object = np.nan,
    good: object = True,
    gains: object = 1.0,
    offsets: object = 0.0,
    nodata: float = -9999,
    file: str = "",
) -> list[Channel]:
    """Return the bands of a spectrometer's `file`, from their `centres` and their one `nodata`.

    The `widths`, whether they are `good`, the `gains` and the `offsets` are for each or for all.
    """
    figures = (np.ravel(np.asarray(one, float)) for one in (centres, widths, gains, offsets, good))
    return [
        Channel(f"{centre:g} nm", file, k, centre, width, gain, offset, nodata, bool(ok and centre))
        for k, (centre, width, gain, offset, ok) in enumerate(np.broadcast(*figures), 1)
    ]


def present(title: str, wanted: dict[str, str | None], delivery: Delivery, where: str) -> list[str]:
    """Check the files `wanted` by the product of a `title`, and return any warning.

    A user who picked a band's file in the `delivery` may have left some out on purpose. For the
    others, the message says `where` to get them.
    """
    missing = [name for name, file in wanted.items() if file is None]
    is_by_band = delivery.picked in wanted.values() and len(wanted) - len(missing) > 1
    if missing and not is_by_band:
        some = len(wanted) - len(missing) > 1
        raise BagsightError(
            f"The {title} product is incomplete: it lacks {log.list_some(missing)}. Download the "
            f"whole product from {where}"
            + (", or give one band's file to use the bands that are there." if some else ".")
        )
    return [f"The {title} product lacks {log.list_some(missing)}."] if missing else []


def refusal(name: str, what: str, wanted: str) -> BagsightError:
    """Say that the file of some `name` is `what` cannot serve, and which product is `wanted`."""
    return BagsightError(f"'{base_name(name)}' is {what}. Download {wanted}.")


Read = Callable[[Delivery, "re.Match[str]"], "Product | None"]
READERS: list[tuple[re.Pattern[str], Read]] = []


def reader(pattern: str) -> Callable[[Read], Read]:
    """Offer a function the deliveries with a file whose name matches a `pattern`, and the match.

    A group called `id` tells one product from another. The function may pass by returning `None`.
    """

    def register(function: Read) -> Read:
        READERS.append((re.compile(pattern, re.IGNORECASE), function))
        return function

    return register
