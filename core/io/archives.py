"""Files inside a zip archive, which GDAL names `/vsizip/archive.zip/member`."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import cast

File = Path | zipfile.Path

_MEMBER = re.compile(r"/vsizip/\{?(.+?\.zip)\}?(?:[/\\](.*))?", re.IGNORECASE)


def as_file(name: str) -> File:
    """Return a path by which Python reads what GDAL calls `name`, if it can."""
    if inside := _MEMBER.fullmatch(name):
        with suppress(OSError, zipfile.BadZipFile):
            return zipfile.Path(inside[1], (inside[2] or "").replace("\\", "/"))
    return Path(name)


def gdal_name(file: File) -> str:
    return str(file) if isinstance(file, Path) else f"/vsizip/{file.root.filename}/{file.at}"


def folder_of(file: File) -> File:
    return cast(File, file.parent)


def on_disk(name: str) -> str:
    """Return the archive that holds a file, or else the file."""
    return inside[1] if (inside := _MEMBER.fullmatch(name)) else name


def size_of(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def members(archive: str) -> list[File]:
    """List an archive's files, less those that macOS adds."""
    root = zipfile.ZipFile(archive)
    names = [name for name in root.namelist() if not re.search(r"/$|^__MACOSX/", name)]
    return [zipfile.Path(root, name) for name in names]
