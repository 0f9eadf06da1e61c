"""Outputs that appear whole or not at all, and never in place of an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import BagsightError

PathLike = str | os.PathLike[str]


@contextmanager
def staged(path: PathLike, stale: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a name in a temporary folder beside `path`, and move it there if the block succeeds.

    Files written next to it, such as a shapefile's table, move too. Those in `stale` belong to the
    file that is replaced, and are removed.
    """
    final = Path(os.path.realpath(path))
    try:
        if final.exists() and not final.is_file():
            raise BagsightError(f"Cannot write '{path}': it is not a file. Give a file name.")
        final.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".part", ".bagsight-", final.parent) as folder:
            temporary = Path(folder, final.name)
            yield temporary
            temporary.replace(final)
            for name in stale:
                Path(name).unlink(missing_ok=True)
            for companion in Path(folder).iterdir():
                companion.replace(final.with_name(companion.name))
    except OSError as error:
        cause = error.strerror or error.__cause__ or error
        raise BagsightError(
            f"Cannot write '{path}': {cause}. Check the folder, its rights and its free space."
        ) from error


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is also an input, or also another output."""
    taken = {_identity(path): "an input" for path in inputs}
    for output in (path for path in outputs if path):
        identity = _identity(output)
        if identity in taken:
            raise BagsightError(
                f"The output '{output}' would overwrite {taken[identity]}. Choose another name."
            )
        taken[identity] = "another output"


def _identity(path: PathLike) -> str:
    return os.path.normcase(os.path.realpath(path))
