"""One output while it is being written, which counts only once it has been read back."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import BagsightError
from .paths import readable

Summary = TypeVar("Summary")
NOT_WHOLE = "it does not read back whole"
_NO_ROOM = re.compile(
    r"(?i)no space|not enough space|disk is full|disk I/O error|quota|file too large|"
    rf"TIFF(Append|Write|Flush|Seek)|_tiff(Write|Seek)Proc|write error|{NOT_WHOLE}"
)


class WriteError(BagsightError):
    """A failure to write an output, with the system's own words for the cause, and a remedy."""

    def __init__(self, path: str | os.PathLike[str], cause: object) -> None:
        advice = (
            "Check the folder's rights and free space, and that no other program or run is using "
            "the file."
        )
        if _NO_ROOM.search(str(cause)):
            own = "" if "tiff" in str(cause).lower() else f"{str(cause).rstrip('.: ')}, so "
            cause = f"{own}the disk is full, or the file is larger than the disk or a quota allows"
            advice = "Make more free space, or write to another disk."
        super().__init__(f"Cannot write '{readable(path)}': {str(cause).rstrip('.: ')}. {advice}")


@contextmanager
def naming_failures(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report any failure of the system within the block as a failure to write this output."""
    try:
        yield
    except OSError as error:
        raise WriteError(path, error.strerror or error.__cause__ or error) from error


@dataclass(eq=False)
class Draft:
    """A file in a folder of its own. Any that is written beside it goes with it.

    Args:
        name: The output, as its user knows it.
        path, final: Where it is written, and where it will go.
        table: The one table of a GeoPackage that it stands for, if any.
        is_ours: If Bagsight derived the name, tells whether it made a file that has it.
        is_layer: Whether it holds features, and so may be a database.
        is_whole: Whether it has been written and read back.
    """

    name: Path
    path: Path
    final: Path
    table: str = ""
    is_ours: Callable[[Path], bool] | None = None
    is_layer: bool = False
    is_whole: bool = False

    def write(self, write: Callable[[Path], Summary], read: Callable[[Path], object]) -> Summary:
        """Write the file, read it back, and return the summary of its content.

        Both functions sum up the content in the same way, and must agree. GDAL writes much of a
        file as it closes it, and hides a failure then, so only this shows that the disk had room.
        """
        with naming_failures(self.name):
            written = write(self.path)
        try:
            self.is_whole = read(self.path) == written
        except (OSError, ValueError) as error:
            raise WriteError(self.name, NOT_WHOLE) from error
        if not self.is_whole:
            raise WriteError(self.name, NOT_WHOLE)
        return written

    def write_bytes(self, content: bytes) -> None:
        """Write the whole file."""

        def write(path: Path) -> bytes:
            path.write_bytes(content)
            return content

        self.write(write, Path.read_bytes)

    def write_text(self, text: str) -> None:
        """Write the whole file, in UTF-8."""
        self.write_bytes(text.encode("utf-8", errors="replace"))

    def beside(self, name: str) -> Draft:
        """Return the draft of a sidecar, which goes into place with this file."""
        return Draft(
            self.name.with_name(name), self.path.with_name(name), self.final.with_name(name)
        )

    def files(self) -> list[Path]:
        """List the file, and then those beside it, such as a shapefile's table."""
        return [self.path, *(file for file in self.path.parent.iterdir() if file != self.path)]
