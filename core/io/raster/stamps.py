"""What tells a file from its earlier self, on any machine, so that a finished map can be kept."""

from __future__ import annotations

import ctypes
import os
import uuid
from contextlib import suppress

import rasterio
import rasterio._base

VERSION_HEADERS = (b"ETag", b"Last-Modified")


def portable_name(name: str) -> str:
    """Drop the folder from the name of a file on disk, since it differs between machines."""
    return os.path.basename(name) if os.path.exists(name) else name


def stamp(name: str) -> tuple[str, str]:
    """Return a file's name as it is on any machine, and its version.

    A version that cannot be known differs every time, so the file counts as changed.
    """
    with suppress(OSError):
        file = os.stat(name)
        return portable_name(name), f"{file.st_size} {file.st_mtime_ns}"
    return name, _remote_version(name) or uuid.uuid4().hex


def _remote_version(name: str) -> str:
    """Ask the server through GDAL, which has the user's credentials, since rasterio cannot."""
    gdal = ctypes.CDLL(rasterio._base.__file__)
    if not hasattr(gdal, "VSIGetFileMetadata"):  # as on Windows
        return ""
    gdal.VSIGetFileMetadata.restype = ctypes.c_void_p
    gdal.CSLFetchNameValue.restype = ctypes.c_char_p
    with rasterio.Env():
        gdal.VSICurlPartialClearCache(name.encode())  # or GDAL would go on reading the old file
        headers = ctypes.c_void_p(gdal.VSIGetFileMetadata(name.encode(), b"HEADERS", None))
    versions = [gdal.CSLFetchNameValue(headers, key) for key in VERSION_HEADERS]
    size = gdal.CSLFetchNameValue(headers, b"Content-Length")
    gdal.CSLDestroy(headers)
    return repr([size, *versions]) if any(versions) else ""
