"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import BagsightError

PathLike = str | os.PathLike[str]


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if the block succeeds."""
    final = Path(os.path.realpath(path))
    temporary = final.with_name(f".bagsight-{secrets.token_hex(4)}.part")
    try:
        if final.exists() and not final.is_file():
            raise BagsightError(f"Cannot write '{path}': it is not a file. Give a file name.")
        final.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        try:
            yield temporary
            temporary.replace(final)
        finally:
            temporary.unlink(missing_ok=True)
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
