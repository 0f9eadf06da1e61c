"""The files of a product as they were downloaded: in a folder, a zip or a tar archive."""

from __future__ import annotations

import os
import re
import tarfile
import zipfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree  # nosec B405

from ...errors import BagsightError
from ..files import as_file, decode, size_of

MAX_FILES, MAX_DEPTH = 20_000, 6  # of a folder
MAX_BYTES = 64 * 2**20  # of a metadata file
ARCHIVE = re.compile(r"(?i)(?:/vsi(?:zip|tar)/\{?)?(.+?\.(?:zip|tar))\}?(?:[/\\](.*))?")


def base_name(name: str) -> str:
    """Return the last part of a file's name."""
    return re.split(r"[/\\]", name)[-1]


@dataclass(frozen=True)
class Delivery:
    """The files that may make up a product.

    `names` are as GDAL opens them. `picked` is the one that the user gave, if any, and `archive` is
    the zip or tar that they lie in, if any.
    """

    names: tuple[str, ...]
    picked: str = ""
    archive: str = ""

    @classmethod
    def of_folder(cls, folder: Path, picked: str = "", depth: int = MAX_DEPTH) -> Delivery:
        """List the files in a folder and in those below it."""
        found = (file for level in range(depth) for file in folder.glob("*/" * level + "*"))
        files = (str(file) for file in islice(found, MAX_FILES) if not file.name.startswith("."))
        return cls(tuple(sorted(files)), picked)

    @classmethod
    def of_archive(cls, archive: str, member: str) -> Delivery:
        """List the files in an archive. `member` is the one that the user picked, if any."""
        if archive.lower().endswith(".zip"):
            with zipfile.ZipFile(archive) as packed:
                root, names = f"/vsizip/{archive}/", packed.namelist()
        else:
            with tarfile.open(archive) as tar:
                root, names = f"/vsitar/{archive}/", tar.getnames()
        files = (root + n.removeprefix("./") for n in names if not base_name(n).startswith("."))
        return cls(tuple(sorted(files)), root + member if member else "", archive)

    def all(self, pattern: str) -> list[str]:
        """Return the files whose own names match a pattern, in any case."""
        return [name for name in self.names if re.fullmatch(pattern, base_name(name), re.I)]

    def first(self, pattern: str) -> str | None:
        """Return the first file whose own name matches a pattern, if any does."""
        return next(iter(self.all(pattern)), None)

    def size(self, name: str) -> int:
        """Return a file's size in bytes, or 1 if it lies in a tar archive."""
        return 1 if name.startswith("/vsitar/") else size_of(as_file(name))

    def text(self, name: str) -> str:
        """Read a metadata file."""
        member = name[len(f"/vsizip/{self.archive}/") :]
        if not self.archive:
            with open(name, "rb") as file:
                return decode(file.read(min(os.path.getsize(name), MAX_BYTES)))
        if name.startswith("/vsizip/"):
            with zipfile.ZipFile(self.archive) as packed, packed.open(member) as inner:
                return decode(inner.read(MAX_BYTES))
        with tarfile.open(self.archive) as tar:
            stream = tar.extractfile(member if member in tar.getnames() else f"./{member}")
            return decode(stream.read(MAX_BYTES) if stream else b"")

    def xml(self, name: str) -> ElementTree.Element:
        """Parse an XML file, and drop the namespaces from its tags."""
        if "<!ENTITY" in (text := self.text(name)):
            raise BagsightError(
                f"'{name}' declares XML entities, which no product's metadata does."
            )
        root = ElementTree.fromstring(text.lstrip())  # nosec B314
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root


def figure(element: ElementTree.Element, *tags: str) -> float:
    """Return the number under the first of these tags that lies anywhere in an element."""
    for tag in tags:
        if text := element.findtext(f".//{tag}"):
            return float(text)
    raise KeyError(tags[0])
