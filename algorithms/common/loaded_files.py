"""Letting go of the files that QGIS shows, so that a rerun can replace them on Windows."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qgis import utils
from qgis.core import QgsApplication, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, QObject, Qt, QThread, pyqtSignal, pyqtSlot

from ...core.errors import BagsightError
from ...core.io.geopackage import is_same_name
from ...core.io.paths import readable, resolved
from ...core.io.publishing import Replaced
from .layers import files_of, table_of


class _MainThread(QObject):
    """Runs actions in the main thread, to which layers belong. A run usually has another."""

    _asked = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.moveToThread(QgsApplication.instance().thread())
        self._asked.connect(self._do, Qt.ConnectionType.BlockingQueuedConnection)

    @pyqtSlot(object)  # type: ignore[untyped-decorator]
    def _do(self, action: Callable[[], None]) -> None:
        action()

    def do(self, action: Callable[[], None]) -> None:
        if QThread.currentThread() == self.thread():
            action()
        else:
            self._asked.emit(action)


def _key(path: str | Path) -> str:
    return os.path.normcase(resolved(readable(path)))


def shown_files(project: QgsProject | None) -> set[str]:
    """Return the files of the layers in a project. Call it in the main thread."""
    layers = project.mapLayers().values() if project else ()
    return {_key(files_of(one)[0]) for one in layers if one.providerType() in ("ogr", "gdal")}


@contextmanager
def let_go(
    project: QgsProject | None, shown: set[str], replaced: Sequence[Replaced]
) -> Iterator[None]:
    """Close the layers that show the files or tables being replaced, and reopen them afterwards.

    The main thread is troubled only if one of those files was `shown` as the run began.
    """
    wanted = [(_key(file), table) for file, table in replaced if _key(file) in shown]
    if not wanted or project is None:
        yield
        return
    sources: dict[str, str] = {}
    edited: list[str] = []

    def close() -> None:
        for canvas in utils.iface.mapCanvases() if utils.iface else ():
            canvas.waitWhileRendering()  # since its jobs have files of their own open
        layers = [one for one in project.mapLayers().values() if _shows_any(one, wanted)]
        edited.extend(
            one.name() for one in layers if isinstance(one, QgsVectorLayer) and one.isModified()
        )
        for layer in () if edited else layers:
            sources[layer.id()] = layer.source()
            _set_source(layer, "")
        QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # the pooled connections

    def reopen() -> None:
        for name, source in sources.items():
            if (layer := project.mapLayer(name)) is not None:
                _set_source(layer, source)

    main = _MainThread()
    main.do(close)
    try:
        if edited:
            raise BagsightError(
                f"The layer '{edited[0]}' has unsaved edits, and an output would replace it. "
                "Save or discard them, or choose another name. No output was changed."
            )
        yield
    finally:
        main.do(reopen)


def _shows_any(layer: QgsMapLayer, wanted: list[tuple[str, str]]) -> bool:
    """Whether a layer shows a wanted file or table. A package's other tables stay open."""
    own_file = _key(files_of(layer)[0])
    tables = [table for file, table in wanted if file == own_file]
    if not tables or "" in tables:
        return bool(tables)
    if layer.providerType() != "ogr":
        return False
    shown = table_of(layer)
    return any(is_same_name(shown, table) for table in tables)


def _set_source(layer: QgsMapLayer, source: str) -> None:
    if isinstance(layer, QgsVectorLayer) and layer.isEditable():
        layer.rollBack()  # there is nothing to lose
    crs = layer.crs()
    layer.setDataSource(source, layer.name(), layer.providerType())
    if not source:
        layer.setCrs(crs)
    layer.triggerRepaint()
