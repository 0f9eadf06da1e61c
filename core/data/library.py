"""Named spectra from outside the raster, and the choice of one by its name."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import BagsightError
from .arrays import Floats
from .bands import Bands

MAX_NAMED = 20


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A spectrum's `name`, and its `values` at each of the `bands`, with NaN for missing ones."""

    name: str
    values: Floats
    bands: Bands

    def quantile(self, share: float) -> float:
        """Return the value that a `share` of the known values lie under, or 0 if it has none."""
        values = self.values[~np.isnan(self.values)]
        return float(np.quantile(values, share)) if len(values) else 0.0


@dataclass(frozen=True, eq=False)
class Library:
    """The `spectra` that were read from some `files`, with `notes` of what was assumed.

    It `is_percent` if the files say that their values are percentages, and it `is_fraction` if
    their format fixes them as reflectance from 0 to 1. A choice of spectra keeps the `whole`, which
    tells their units.
    """

    spectra: tuple[Spectrum, ...]
    is_percent: bool = False
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    is_fraction: bool = False
    whole: Library | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each spectrum."""
        return tuple(spectrum.name for spectrum in self.spectra)

    @property
    def distinct_names(self) -> tuple[str, ...]:
        """The names, with the spectrum's number added to any that recurs."""
        counts = Counter(self.names)
        return tuple(f"{n} #{k}" if counts[n] > 1 else n for k, n in enumerate(self.names, 1))

    def only(self, spectra: Iterable[Spectrum]) -> Library:
        """Return a choice of its `spectra`."""
        return replace(self, spectra=tuple(spectra), whole=self.whole or self)

    def choose_some(self, names: str | int | Iterable[str | int] | None) -> Library:
        """Choose by each of some `names`, which a text parts with a bar. With none, take all."""
        return self.only(dict.fromkeys(map(self.choose, listed_names(names))) or self.spectra)

    def choose(self, name: str | int = "") -> Spectrum:
        """Find a spectrum by its `name`, its number, or a part of its name that no other has.

        With no name, it is the only one, or the one called `target`.
        """
        every, name = range(len(self.spectra)), name if isinstance(name, str) else f"#{name}"
        found = self._matches(name) if name.strip() else self._named("target")
        if not name.strip() and len(self.spectra) == 1:
            return self.spectra[0]
        if len(found) == 1:
            return self.spectra[found[0]]
        cause = f"{len(found) or 'No'} spectra of the library go by '{name}'"
        if not name.strip():
            cause = f"The library has {len(self.spectra)} spectra"
        listed = "; ".join(f"#{k + 1} {self.spectra[k].name}" for k in (found or every)[:MAX_NAMED])
        more = "; and more" * (len(found or every) > MAX_NAMED)
        raise BagsightError(
            f"{cause}. Choose one by its name, a part of that, or its number: {listed}{more}."
        )

    def _matches(self, name: str) -> list[int]:
        exact = [k for k, own in enumerate(self.names) if own == name]
        if named := exact or self._named(name):
            return named
        number = name.strip().removeprefix("#")
        if number.isdecimal() and len(number) < 8 and 1 <= int(number) <= len(self.spectra):
            return [int(number) - 1]
        return [k for k, own in enumerate(self.names) if _plain(name) in _plain(own)]

    def _named(self, name: str) -> list[int]:
        return [k for k, own in enumerate(self.names) if _plain(own) == _plain(name)]

    @cached_property
    def level(self) -> float:
        """A high value of its brighter spectra, short of the spikes that noise makes."""
        if self.whole:
            return self.whole.level
        alike = [one for one in self.spectra if self.is_percent or "(%)" not in one.name]
        some = alike[:: 1 + len(alike) // 200] or self.spectra[:200]
        return float(np.quantile([one.quantile(0.75) for one in some], 0.9, method="higher"))


def listed_names(names: str | int | Iterable[str | int] | None) -> list[str | int]:
    """Return as a list the `names` or numbers of some spectra, which a text parts with a bar."""
    if isinstance(names, str):
        return [name.strip() for name in names.split("|") if name.strip()]
    return list(names) if isinstance(names, Iterable) else [] if names is None else [names]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
