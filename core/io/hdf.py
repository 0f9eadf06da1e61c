"""The groups, attributes and arrays of an HDF5 or netCDF-4 file, which rasterio cannot reach."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from ..data.arrays import Floats
from ..errors import BagsightError

SIGNATURE = b"\x89HDF"
MAX_WHOLE = 10**8  # values, in an array that is read at once


class Hdf(ABC):
    """An open file. h5py reads it, unless a host with a reader of its own sets `through`."""

    through: ClassVar[Callable[[str], Hdf] | None] = None

    @staticmethod
    def open(path: str) -> Hdf:
        """Open the file at `path`."""
        if Hdf.through is None and not find_spec("h5py"):
            raise BagsightError(f"To read '{path}', install the Python package h5py.")
        return (Hdf.through or ThroughH5py)(path)

    @abstractmethod
    def members(self, group: str) -> list[str]:
        """Return the names in a group, or none if there is no such group."""

    @abstractmethod
    def attribute(self, path: str, name: str) -> Any:  # noqa: ANN401 (a text or an array)
        """Return the attribute `name` of the group or array at `path`, or `None`."""

    @abstractmethod
    def shape(self, path: str) -> tuple[int, ...]:
        """Return the shape of the array at `path`."""

    @abstractmethod
    def part(self, path: str, slices: Sequence[slice]) -> np.ndarray:
        """Read a part of an array, given by a slice along each axis."""

    @abstractmethod
    def texts(self, path: str) -> list[str]:
        """Read the array of texts at `path`."""

    @abstractmethod
    def close(self) -> None:
        """Close the file."""

    def has(self, path: str) -> bool:
        """Whether anything lies at `path`."""
        group, _, name = path.rpartition("/")
        return name in self.members(group or "/")

    def whole(self, path: str, default: object = None) -> Any:  # noqa: ANN401 (or the default)
        """Read all of a small array. If it is missing, return the default, or raise `KeyError`."""
        if not self.has(path):
            if default is None:
                raise KeyError(path)
            return default
        if np.prod(shape := self.shape(path), dtype=float) > MAX_WHOLE:
            raise ValueError(f"{path} is too large")
        return self.part(path, [slice(0, size) for size in shape])

    def figures(self, path: str, name: str, default: object = None) -> Floats:
        """Return an attribute's numbers. Without it, return the default or raise `KeyError`."""
        value = self.attribute(path, name)
        if value is None and default is None:
            raise KeyError(name)
        return np.ravel(np.asarray(default if value is None else value, float))


class ThroughH5py(Hdf):
    """An HDF5 file that h5py reads."""

    def __init__(self, path: str) -> None:
        import h5py

        self._file = h5py.File(path, "r")

    def members(self, group: str) -> list[str]:
        found = self._file.get(group)
        return [*found.keys()] if hasattr(found, "keys") else []

    def attribute(self, path: str, name: str) -> object:
        value = self._file[path].attrs.get(name)
        return value.decode() if isinstance(value, bytes) else value

    def shape(self, path: str) -> tuple[int, ...]:
        return tuple(self._file[path].shape)

    def part(self, path: str, slices: Sequence[slice]) -> np.ndarray:
        values = np.asarray(self._file[path][tuple(slices)])
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def texts(self, path: str) -> list[str]:
        return [*map(str, np.ravel(self._file[path].asstr()[()]))]

    def close(self) -> None:
        self._file.close()
