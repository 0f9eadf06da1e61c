"""A run's outputs, which appear whole and together or not at all, and in place of nothing else."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Union

from ..errors import BagsightError
from ..progress import advance
from . import geopackage
from .databases import require_no_tables
from .draft import Draft, naming_failures
from .paths import readable, resolved, unlimited
from .publishing import Changes, Release, flush
from .scratch import clear_abandoned, temporary_folder
from .sidecars import sidecars_of

PathLike = Union[str, os.PathLike[str]]
INPUT, OUTPUT = "an input", "another output"


@dataclass(frozen=True)
class _Use:
    """What a run does with a file: it reads it, or writes all of it, or writes one table in it."""

    role: str
    name: str
    table: str = ""


@dataclass(eq=False)
class Outputs:
    """All the files and tables that one run writes.

    A job names its inputs and claims its outputs before it does any work, in any order, and then
    writes the drafts. They take their places as the `with` block ends, unless it raises.

    Args:
        release: Has the host program let go of files and tables while they are replaced.
    """

    release: Release = nullcontext
    _uses: dict[object, list[_Use]] = field(default_factory=dict)
    _drafts: list[Draft] = field(default_factory=list)
    _obsolete: list[Path] = field(default_factory=list)
    _direct: list[Callable[[], None]] = field(default_factory=list)
    _afterwards: list[Callable[[], None]] = field(default_factory=list)
    _folders: dict[Path, Path] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)
    _stack: ExitStack = field(default_factory=ExitStack)

    @staticmethod
    @contextmanager
    def of_job(given: Outputs | None) -> Iterator[Outputs]:
        """Return the outputs that a job was given, which its caller commits, or else new ones."""
        with Outputs() if given is None else nullcontext(given) as outputs:
            yield outputs
            advance(1)  # the last chance to cancel

    def __enter__(self) -> Outputs:
        clear_abandoned()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if kind is None:
                self._commit()

    def protect(self, inputs: Iterable[PathLike]) -> None:
        """Let no output replace these files, which the run reads."""
        for path in inputs:
            self._register(path, _Use(INPUT, readable(path)))

    def reserve(self, path: PathLike, table: str = "") -> None:
        """Check for collisions a file, or one table in it, that the run writes with no draft."""
        self._register(path, _Use(OUTPUT, readable(path), table))

    def claim(self, path: PathLike, is_ours: Callable[[Path], bool] | None = None) -> Draft:
        """Return the draft of the file at `path`.

        For a name that Bagsight derives, `is_ours` tells whether it made a file that is there.
        """
        self.reserve(path)
        return self._draft(path, is_ours=is_ours)

    def claim_layer(self, path: PathLike, table: str = "") -> Draft:
        """Return the draft of a layer. In a GeoPackage, it replaces only its own table.

        That table is named after the file, unless the user names it.
        """
        if Path(path).suffix.lower() != ".gpkg":
            self.reserve(path)
            return self._draft(path, is_layer=True)
        self.reserve(path, table)
        with naming_failures(path):
            geopackage.check_table(Path(path), table or Path(path).stem, is_named=bool(table))
        return self._draft(path, table or Path(path).stem, is_layer=True)

    def scratch(self, name: str) -> Draft:
        """Return the draft of a file that is only for the run's own use."""
        return self._stack.enter_context(scratch_draft(name))

    def omit(self, path: PathLike, is_ours: Callable[[Path], bool]) -> None:
        """Give up a file whose name Bagsight derived, and remove any that an earlier run left."""
        self._drafts = [draft for draft in self._drafts if draft.name != Path(path)]
        if is_ours(Path(path)):
            self._obsolete.append(Path(path))

    def write_directly(self, write: Callable[[], None]) -> None:
        """Put off a write that can have no draft until the drafts have passed their checks."""
        self._direct.append(write)

    def afterwards(self, action: Callable[[], None]) -> None:
        """Call a function once all the outputs are in place."""
        self._afterwards.append(action)

    def _register(self, path: PathLike, use: _Use) -> None:
        identities = _identities(path)
        for other in (one for key in identities for one in self._uses.get(key, ())):
            output, rival = (other, use) if use.role == INPUT else (use, other)
            if _collide(output, rival):
                raise BagsightError(
                    f"The output '{output.name}' would overwrite {rival.role}. Choose another name."
                )
        for key in identities:
            self._uses.setdefault(key, []).append(use)

    def _draft(
        self,
        path: PathLike,
        table: str = "",
        is_ours: Callable[[Path], bool] | None = None,
        is_layer: bool = False,
    ) -> Draft:
        """Make a draft in a folder of its own, since a format may add files beside it."""
        final = unlimited(resolved(unlimited(path)))
        with naming_failures(path):
            if final.exists() and not final.is_file():
                raise BagsightError(f"Cannot write '{path}': it is not a file. Give a file name.")
            if is_ours:
                require_ours(path, is_ours)
            if not table:
                require_no_tables(Path(path), is_layer)
            if final.parent not in self._folders:
                final.parent.mkdir(parents=True, exist_ok=True)
                folder = self._stack.enter_context(temporary_folder(final.parent))
                self._folders[final.parent] = folder
            own = self._folders[final.parent] / str(next(self._numbers))
            own.mkdir()
        self._drafts.append(Draft(Path(path), own / final.name, final, table, is_ours, is_layer))
        return self._drafts[-1]

    def _commit(self) -> None:
        changes = Changes(self._folders, self._direct)
        for draft in self._drafts:
            with naming_failures(draft.name):
                self._plan(draft, changes)
        changes.stale += self._obsolete
        for path in changes.stale:
            self._require_no_input(path)
        changes.make(self.release)
        for action in self._afterwards:
            action()

    def _plan(self, draft: Draft, changes: Changes) -> None:
        """Add a draft to the changes. The disk is checked again, as it may have changed by now."""
        if not draft.is_whole:
            raise OSError("it was not written")
        if draft.is_ours:
            require_ours(draft.name, draft.is_ours)
        if draft.table and (begun := changes.moves.get(draft.final)):
            with geopackage.replacing([geopackage.NewTable(begun, draft.table, draft.path)]):
                return
        if draft.table and geopackage.tables_of(draft.final) is not None:
            changes.tables.append(geopackage.NewTable(draft.final, draft.table, draft.path))
            return
        require_no_tables(draft.final, draft.is_layer)
        stale = sidecars_of(draft.final)
        for file in draft.files():
            final = draft.final.with_name(file.name)
            if file != draft.path:
                self.reserve(final)
                require_ours(final, partial(_gives_way, file, stale))
            flush(file)
            changes.moves[final] = file
        changes.stale += stale

    def _require_no_input(self, path: Path) -> None:
        uses = (one for key in _identities(path) for one in self._uses.get(key, ()))
        if any(one.role == INPUT for one in uses):
            raise BagsightError(
                f"An output would overwrite an input, '{readable(path)}', which by its name goes "
                "with the file that is replaced. Choose another name."
            )


def require_ours(path: PathLike, is_ours: Callable[[Path], bool]) -> None:
    """Refuse a path that the user never named, if it holds a file that Bagsight did not make."""
    if os.path.exists(unlimited(path)) and not is_ours(unlimited(path)):
        raise BagsightError(
            f"The run would overwrite '{readable(path)}', which you did not name, and which is not "
            "from an earlier run with these outputs. Move that file, or choose another name."
        )


def _collide(output: _Use, rival: _Use) -> bool:
    if output.role == INPUT:
        return False
    if rival.role == INPUT:
        return not output.table  # one that is named may lie beside the table that is read
    if output.table and rival.table:
        return geopackage.is_same_name(output.table, rival.table)
    return True


def _gives_way(new: Path, stale: list[Path], old: Path) -> bool:
    """Whether a new sidecar may replace an old file."""
    is_stale = any(key in _identities(one) for one in stale for key in _identities(old))
    return is_stale or filecmp.cmp(old, new, shallow=False)


def _identities(path: PathLike) -> list[object]:
    """Return a file's name, and its inode, which also tells a hard link or another letter case."""
    identities: list[object] = [os.path.normcase(readable(resolved(path)))]
    with suppress(OSError):
        file = os.stat(unlimited(path))
        if file.st_ino:  # some drives give none, or repeat them
            identities.append((file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns))
    return identities


@contextmanager
def scratch_draft(name: str) -> Iterator[Draft]:
    """Yield the draft of a file that a job writes only for itself."""
    with ExitStack() as stack:
        with naming_failures(name):
            path = stack.enter_context(temporary_folder()) / "0" / name
            path.parent.mkdir()
        yield Draft(path.parents[2] / name, path, path)
