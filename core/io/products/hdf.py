"""Arrays in an HDF5 or netCDF-4 file, whatever the order of their axes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Flags, Floats
from ...data.bands import MAX_BANDS, Bands
from ...errors import BagsightError
from ..raster.cube import Cube
from ..raster.grid import Grid
from ..raster.layout import Layout

SIGNATURE = b"\x89HDF"
TILE, MAX_WHOLE = 128, 10**8  # a swath lies askew, so strips would each need most of it


class Hdf(ABC):
    """An open file. QGIS always has GDAL's multidimensional API, and pip can only give h5py."""

    @staticmethod
    def open(path: str) -> Hdf:
        """Open the file at `path`."""
        if find_spec("osgeo"):
            return ThroughGdal(path)
        if find_spec("h5py"):
            return ThroughH5py(path)
        raise BagsightError(f"To read '{path}', install h5py or GDAL's Python package.")

    @abstractmethod
    def members(self, group: str) -> list[str]:
        """Return the names in a `group`, or none if there is no such group."""

    @abstractmethod
    def attribute(self, path: str, name: str) -> Any:  # noqa: ANN401 (a text or an array)
        """Return the attribute `name` of the group or array at `path`, or `None`."""

    @abstractmethod
    def shape(self, path: str) -> tuple[int, ...]:
        """Return the shape of the array at `path`."""

    @abstractmethod
    def part(self, path: str, slices: Sequence[slice]) -> np.ndarray:
        """Read some `slices` of the array at `path`."""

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
        """Read all of the small array at `path`. If it is missing, give any `default`."""
        if not self.has(path):
            if default is None:
                raise KeyError(path)
            return default
        if np.prod(shape := self.shape(path), dtype=float) > MAX_WHOLE:
            raise ValueError(f"{path} is too large")
        return self.part(path, [slice(0, size) for size in shape])

    def figures(self, path: str, name: str, default: object = None) -> Floats:
        """Return the numbers in the attribute `name` at `path`, or else any `default`."""
        value = self.attribute(path, name)
        if value is None and default is None:
            raise KeyError(name)
        return np.ravel(np.asarray(default if value is None else value, float))


class ThroughGdal(Hdf):
    """The file at `path`, read by GDAL."""

    def __init__(self, path: str) -> None:
        from osgeo import gdal

        self._raising = gdal.ExceptionMgr  # the setting is QGIS's and other plugins' too
        with self._raising():
            self._file = gdal.OpenEx(path, gdal.OF_MULTIDIM_RASTER, ["HDF5"])
            self._root, self._arrays = self._file.GetRootGroup(), dict[str, Any]()

    def _group(self, path: str) -> Any:  # noqa: ANN401
        with self._raising(), suppress(RuntimeError):
            return self._root.OpenGroupFromFullname(path) if path != "/" else self._root
        return None

    def _array(self, path: str) -> Any:  # noqa: ANN401
        if path not in self._arrays:  # and kept, with its cache of chunks
            with self._raising():
                self._arrays[path] = self._root.OpenMDArrayFromFullname(path)
        return self._arrays[path]

    def members(self, group: str) -> list[str]:
        """Return the names in a `group`."""
        found = self._group(group)
        return [*(found.GetGroupNames() or []), *(found.GetMDArrayNames() or [])] if found else []

    def attribute(self, path: str, name: str) -> object:
        """Return the attribute `name` at `path`."""
        owner = self._group(path) or self._array(path)
        if name == "_FillValue":  # which GDAL takes out of the list
            return owner.GetNoDataValueAsDouble()
        return next((one.Read() for one in owner.GetAttributes() if one.GetName() == name), None)

    def shape(self, path: str) -> tuple[int, ...]:
        """Return the shape of the array at `path`."""
        return tuple(one.GetSize() for one in self._array(path).GetDimensions())

    def part(self, path: str, slices: Sequence[slice]) -> np.ndarray:
        """Read some `slices` of the array at `path`."""
        with self._raising():
            starts, counts = [s.start for s in slices], [s.stop - s.start for s in slices]
            return self._array(path).ReadAsArray(starts, counts)

    def texts(self, path: str) -> list[str]:
        """Read the array of texts at `path`."""
        with self._raising():
            return [text or "" for text in self._array(path).Read()]

    def close(self) -> None:
        """Close the file, which GDAL does once nothing refers to it."""
        self._arrays, self._root, self._file = {}, None, None


class ThroughH5py(Hdf):
    """The file at `path`, read by h5py."""

    def __init__(self, path: str) -> None:
        import h5py

        self._file = h5py.File(path, "r")

    def members(self, group: str) -> list[str]:
        """Return the names in a `group`."""
        return [*getattr(self._file.get(group), "keys", list)()]

    def attribute(self, path: str, name: str) -> object:
        """Return the attribute `name` at `path`."""
        value = self._file[path].attrs.get(name)
        return value.decode() if isinstance(value, bytes) else value

    def shape(self, path: str) -> tuple[int, ...]:
        """Return the shape of the array at `path`."""
        return tuple(self._file[path].shape)

    def part(self, path: str, slices: Sequence[slice]) -> np.ndarray:
        """Read some `slices` of the array at `path`."""
        values = np.asarray(self._file[path][tuple(slices)])
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def texts(self, path: str) -> list[str]:
        """Read the array of texts at `path`."""
        return [*map(str, np.ravel(self._file[path].asstr()[()]))]

    def close(self) -> None:
        """Close the file."""
        self._file.close()


@dataclass(frozen=True, eq=False)
class Arrays:
    """The arrays at some `paths` in a `file`, whose bands follow one another on a `grid`.

    Args:
        axes: Their order, such as "byx" for bands, rows and columns.
        lookup: For a swath, the row and the column under each cell of the grid, or -1.
    """

    file: str
    paths: Sequence[str]
    axes: str
    grid: Grid
    lookup: np.ndarray | None = None


class HdfCube(Cube):
    """The stored numbers of some `arrays`."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self.grid, self.name = arrays, arrays.grid, arrays.file
        self._file: Hdf | None = None
        if any(len(self._open().shape(path)) != len(arrays.axes) for path in arrays.paths):
            raise ValueError("its arrays have other axes than is usual")
        shapes = [dict(zip(arrays.axes, self._open().shape(p))) for p in arrays.paths]
        self._counts = [shape.get("b", 1) for shape in shapes]
        whole = [self.grid.height - 1, self.grid.width - 1]
        last = whole if arrays.lookup is None else np.ravel(arrays.lookup.max(axis=(1, 2))).tolist()
        if sum(self._counts) > MAX_BANDS or any(
            s["y"] <= last[0] or s["x"] <= last[1] for s in shapes
        ):
            raise ValueError("its arrays do not fit its grid")
        self.bands = Bands(sum(self._counts), np.arange(sum(self._counts)) + 1)

    def _open(self) -> Hdf:
        self._file = self._file or Hdf.open(self._arrays.file)
        return self._file

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_file": None}

    def close(self) -> None:
        """Close the file."""
        if self._file:
            self._file.close()
        self._file = None

    @property
    def layout(self) -> Layout:
        """Squares, which suit chunks and a swath alike."""
        return Layout(TILE, TILE, len(self.bands), item_bytes=4, by_pixel=True)

    def for_thread(self) -> closing[HdfCube]:
        """Open the file again."""
        twin = HdfCube.__new__(HdfCube)
        vars(twin).update(self.__getstate__())
        return closing(twin)

    def read(self, window: Window) -> tuple[Floats, Flags]:
        """Read a `window` as it is stored."""
        stored, hidden = self.read_stored(window, self.bands)
        shape = window.height, window.width
        return stored.reshape(*shape, -1).astype(float), ~hidden.reshape(shape)

    def read_stored(self, window: Window, bands: Bands) -> tuple[np.ndarray, Flags]:
        """Read some `bands` of a `window`, through any lookup table."""
        if self._arrays.lookup is None:
            stored = self._block(*window.toslices()).reshape(window.height * window.width, -1)
            return stored.take(bands.numbers - 1, axis=1), np.zeros(len(stored), bool)
        places = self._arrays.lookup[(slice(None), *window.toslices())].reshape(2, -1)
        if (hidden := (places < 0).any(axis=0)).all():
            return np.zeros((len(hidden), len(bands)), np.float32), hidden
        low, high = places[:, ~hidden].min(axis=1), places[:, ~hidden].max(axis=1) + 1
        rows, columns = np.where(hidden, 0, places - low[:, None])
        block = self._block(*map(slice, low.tolist(), high.tolist()))
        return block[rows, columns].take(bands.numbers - 1, axis=1), hidden

    def _block(self, rows: slice, columns: slice) -> np.ndarray:
        axes, parts = self._arrays.axes, []
        for path, count in zip(self._arrays.paths, self._counts):
            slices = {"y": rows, "x": columns, "b": slice(0, count)}
            try:
                part = self._open().part(path, [slices[axis] for axis in axes])
            except (OSError, RuntimeError) as error:
                raise BagsightError(
                    f"'{self.name}' is damaged or cut short: {error}. Download it again."
                ) from error
            parts.append(np.atleast_3d(part.transpose([axes.index(a) for a in "yxb" if a in axes])))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
