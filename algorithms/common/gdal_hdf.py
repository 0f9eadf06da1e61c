"""HDF5 files through GDAL's multidimensional API, since QGIS always has that and may lack h5py."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from osgeo import gdal

from ...core.io.hdf import Hdf


class ThroughGdal(Hdf):
    """An HDF5 file that GDAL reads."""

    def __init__(self, path: str) -> None:
        self._raising = gdal.ExceptionMgr  # the setting is QGIS's and other plugins' too
        with self._raising():
            self._file = gdal.OpenEx(path, gdal.OF_MULTIDIM_RASTER, ["HDF5"])
            self._root = self._file.GetRootGroup()
        self._arrays: dict[str, Any] = {}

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
        found = self._group(group)
        return [*(found.GetGroupNames() or []), *(found.GetMDArrayNames() or [])] if found else []

    def attribute(self, path: str, name: str) -> object:
        owner = self._group(path) or self._array(path)
        if name == "_FillValue":  # which GDAL takes out of the list
            return owner.GetNoDataValueAsDouble()
        return next((one.Read() for one in owner.GetAttributes() if one.GetName() == name), None)

    def shape(self, path: str) -> tuple[int, ...]:
        return tuple(one.GetSize() for one in self._array(path).GetDimensions())

    def part(self, path: str, slices: Sequence[slice]) -> np.ndarray:
        with self._raising():
            starts, counts = [s.start for s in slices], [s.stop - s.start for s in slices]
            return self._array(path).ReadAsArray(starts, counts)

    def texts(self, path: str) -> list[str]:
        with self._raising():
            return [text or "" for text in self._array(path).Read()]

    def close(self) -> None:
        """Close the file, which GDAL does once nothing refers to it."""
        self._arrays, self._root, self._file = {}, None, None
