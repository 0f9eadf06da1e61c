"""What a raster can start from beside its own marks: a saved model, or other rasters' marks."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtWidgets import QMenu, QWidget

from ..algorithms.common import recent_models
from ..core import log
from . import notes
from .marks import MARKS, raster_of
from .notes import Note
from .session import Session
from .setup import Setup
from .widgets import ask_for_file, in_menu


class Campaign(QObject):
    """Fills a menu with those, and offers the last raster's marks to one that has none."""

    def __init__(self, session: Session, page: QWidget) -> None:
        super().__init__(page)
        self._session, self._page = session, page
        self._last = self._present = ""  # the ids of the layers of marks that were worked on
        session.opened.connect(self._offer)
        session.marks.changed.connect(self._offer)

    def fill(self, menu: QMenu) -> None:
        marks = self._session.marks
        menu.addAction("A model…", self._ask_for_model)
        if marks.setup.model:
            title = f"Put the model '{in_menu(marks.setup.model_name)}' aside"
            menu.addAction(title, partial(self._session.use_model, ""))
        for layer in marks.others():
            action = menu.addAction(f"The marks on '{in_menu(_raster_name(layer))}'")
            action.setCheckable(True)
            action.setChecked(layer.id() in marks.setup.carried)
            action.toggled.connect(partial(self._carry, layer.id()))

    def _ask_for_model(self) -> None:
        of_cover = self._session.marks.setup.of_cover
        newest = recent_models.recent_model(
            recent_models.CLASSES if of_cover else recent_models.TARGETS
        )
        kinds, done = recent_models.MODEL_FILES, self._session.use_model
        ask_for_file(self._page, "Load a model", kinds, done, newest or "").open()

    def _carry(self, layer_id: str, is_wanted: bool = True) -> None:
        """Learn from another raster's marks too, and from those that it carries, or stop."""
        marks = self._session.marks
        setup, others = marks.setup, {one.id(): one for one in marks.others()}
        if is_wanted and layer_id in others:
            theirs = Setup.of(others[layer_id])
            wanted = dict.fromkeys([*setup.carried, *theirs.carried, layer_id])
            of_cover = setup.of_cover if marks.counts() else theirs.of_cover
            marks.set_up(Setup(of_cover, "", tuple(one for one in wanted if one in others)))
        else:
            marks.set_up(
                replace(setup, carried=tuple(one for one in setup.carried if one != layer_id))
            )

    def _offer(self) -> None:
        session, marks = self._session, self._session.marks
        own = marks.layer(MARKS)
        if (present := "" if own is None else own.id()) != self._present:
            self._last, self._present = self._present or self._last, present
        others, carried = {one.id(): one for one in marks.others()}, marks.carried()
        said = []
        if session.workspace is None or marks.setup.model:
            pass
        elif carried:
            if names := [f"'{_raster_name(one)}'" for one in carried if one.id() in others]:
                said.append(Note(f"The marks on {log.list_some(names)} teach too."))
            if lost := [f"'{one.name()}'" for one in carried if raster_of(one) is None]:
                text = f"{log.list_some(lost)} cannot teach until its raster is added again."
                said.append(Note(text, is_warning=True))
        elif others and not marks.counts():
            layer = others.get(self._last, [*others.values()][-1])
            link = f"Carry over the marks on '{_raster_name(layer)}'"
            said.append(Note("", link, partial(self._carry, layer.id())))
        session.note(notes.OFFER, *said)


def _raster_name(marks: QgsVectorLayer) -> str:
    raster = raster_of(marks)
    return log.shortened("" if raster is None else raster.name(), 40)
