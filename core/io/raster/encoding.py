"""From stored numbers to physical values. Only this module applies nodata and scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from ...data.arrays import LARGEST_MEASUREMENT, Flags, Floats, Indices, like

# Fill that no nodata tag declares: one of these in every band, or a number too large to measure.
USUAL_FILLS = (0, -99, -999, -9999, -99999, -32767, -32768, 32767, 65535)
LARGEST_SINGLE = 1e12  # sums of the squares of larger numbers may overflow single precision


@dataclass(frozen=True)
class Gap:
    """A range of one band that the user calls nodata.

    Args:
        position: Which of the bands in use.
        low, high: The range, typed as QGIS shows the values.
        gain, offset: GDAL's own, which QGIS applies. It does not apply ENVI's factor.
    """

    position: int
    low: float
    high: float
    gain: float
    offset: float

    def holds(self, stored: Floats) -> Flags:
        """Flag the `stored` numbers that lie in the range."""
        shown = stored.astype(float) * self.gain + self.offset
        low, high = self.low, self.high
        # The value was typed in decimal, and may be stored in single precision.
        return (shown >= low - 1e-7 * abs(low)) & (shown <= high + 1e-7 * abs(high))


@dataclass(frozen=True, eq=False)
class Encoding:
    """How the stored numbers of some bands stand for physical values.

    Args:
        nodata, gains, offsets: A figure for each band.
        gaps: The ranges that the user calls nodata.
        is_squared: Whether each number is first multiplied by its own size, as AlphaEarth's are.
        holds_spectra: False in a map of scores, where 0 is a score and not a usual fill.
    """

    nodata: Floats
    gains: Floats
    offsets: Floats
    gaps: Sequence[Gap] = ()
    is_squared: bool = False
    holds_spectra: bool = True

    @classmethod
    def plain(cls, count: int) -> Encoding:
        """Return the encoding of so many bands that hold physical values already."""
        return cls(np.full(count, np.nan), np.ones(count), np.zeros(count))

    def select(self, positions: Indices) -> Encoding:
        """Keep the bands at some positions, in that order."""
        gaps = [
            replace(gap, position=int(position))
            for gap in self.gaps
            for position in np.flatnonzero(positions == gap.position)
        ]
        return replace(
            self,
            nodata=self.nodata[positions],
            gains=self.gains[positions],
            offsets=self.offsets[positions],
            gaps=gaps,
        )

    def decode(
        self, stored: np.ndarray, hidden: Flags, precision: type, fills: set[float] | None
    ) -> tuple[Floats, Flags]:
        """Return physical values with NaN for each missing one, and flags on the complete pixels.

        Most pixels need no more than a change of type, so every other step first looks for work.

        Args:
            stored: Numbers of shape (pixels, bands).
            hidden: The pixels that a mask hides.
            precision: The type to return, unless the values are too large for it.
            fills: Collects the fill values that are found. With `None`, none is sought.
        """
        values = stored.astype(np.result_type(stored.dtype, precision))
        missing, largest = self._missing(values, stored)
        complete = ~hidden
        is_blank = np.zeros(len(hidden), bool)
        if missing is not None:
            np.copyto(values, np.nan, where=missing)
            gaps = _count(missing)
            complete &= gaps == 0
            is_blank = gaps == values.shape[1]
        if fills is not None:
            filled = _filled(values, hidden | is_blank, fills)
            hidden, complete = hidden | filled, complete & ~filled
        if hidden.any():
            values[hidden] = np.nan
        if not largest * np.abs(self.gains).max() < LARGEST_SINGLE:
            values = values.astype(float, copy=False)
            precision = float
        if self.is_squared:
            values *= np.abs(values)
        if (self.gains != 1).any():
            values *= like(self.gains, values)
        if self.offsets.any():
            values += like(self.offsets, values)
        return values.astype(precision, copy=False), complete

    def _missing(self, values: Floats, stored: np.ndarray) -> tuple[Flags | None, float]:
        """Flag the missing values, if there may be any, and return the size of the other ones."""
        if stored.dtype.kind in "iu" and stored.itemsize <= 4 and np.isnan(self.nodata).all():
            low, high = -(2.0**32), 2.0**32
        else:
            low, high = float(stored.min()), float(stored.max())
        is_tame = max(-low, high) < LARGEST_SINGLE  # and so not NaN either
        if is_tame and not self.gaps and not ((self.nodata >= low) & (self.nodata <= high)).any():
            return None, max(-low, high)
        with np.errstate(over="ignore"):
            missing = values == like(self.nodata, values)
        for gap in self.gaps:
            missing[:, gap.position] |= gap.holds(values[:, gap.position])
        if is_tame:
            return missing, max(-low, high)
        sizes = np.abs(values)
        missing |= ~(sizes < LARGEST_MEASUREMENT)
        return missing, float(sizes.max(where=~missing, initial=0))


@dataclass(frozen=True, eq=False)
class StoredPixels:
    """Pixels as their file holds them. Decoded, they may take eight times the memory.

    Args:
        numbers: Of shape (pixels, bands). Those of a window come row by row.
        hidden: The pixels that a mask hides.
    """

    numbers: np.ndarray
    hidden: Flags
    encoding: Encoding

    def take(self, pixels: slice | Indices) -> StoredPixels:
        """Keep some of the pixels."""
        if isinstance(pixels, slice) or self.numbers.flags.c_contiguous:
            numbers = self.numbers[pixels]
        else:  # band by band, as they lie, is several times as fast
            numbers = self.numbers.T.take(pixels, axis=1).T.copy()
        return StoredPixels(numbers, self.hidden[pixels], self.encoding)

    def as_window(self, window: Window) -> tuple[Floats, Flags]:
        """Decode the pixels of a window into what `Cube.read` returns."""
        fills: set[float] | None = set() if self.encoding.holds_spectra else None
        values, _ = self.encoding.decode(self.numbers, self.hidden, float, fills)
        values = values.reshape(window.height, window.width, -1)
        return values, has_data(values)


def _count(flags: Flags) -> Indices:
    """Count the flags in each row. On a few bands, this is several times as fast as `sum`."""
    return np.asarray(np.einsum("ij->i", flags.view(np.uint8), dtype=np.uint16, casting="safe"))


def _filled(values: Floats, hidden: Flags, fills: set[float]) -> Flags:
    """Flag the pixels of fill, and add their values to the fills. The first band rules most out."""
    first = values[:, 0]
    filled = np.zeros(len(values), bool)
    low, high = first.min(), first.max()
    possible = [fill for fill in USUAL_FILLS if low <= fill <= high or np.isnan(low)]
    if not possible:
        return filled
    suspects = np.isnan(first)
    for fill in possible:
        suspects |= first == fill
    suspects &= ~hidden
    if suspects.any():
        filled[suspects] = is_fill(values[suspects])
        fills.update(np.unique(np.fmax.reduce(values[filled], axis=1)).tolist())
    return filled


def is_fill(values: Floats) -> Flags:
    """Flag the pixels that hold one usual fill value in all their bands."""
    lowest = np.fmin.reduce(values, -1)
    return np.asarray((lowest == np.fmax.reduce(values, -1)) & np.isin(lowest, USUAL_FILLS))


def has_data(values: Floats) -> Flags:
    """Flag the pixels that have a value in any band."""
    return np.asarray(~np.isnan(values).all(axis=-1))


def is_complete(values: Floats) -> Flags:
    """Flag the pixels that have a value in every band."""
    return ~np.isnan(values.sum(axis=-1))
