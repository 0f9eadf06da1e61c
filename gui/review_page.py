"""The panel's second page: the detections one by one, each judged with a key."""

from __future__ import annotations

import numpy as np
from qgis.core import Qgis, QgsCsException, QgsGeometry, QgsPointXY
from qgis.gui import QgsRubberBand
from qgis.PyQt.QtCore import QPointF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen, QPixmap
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QLabel, QPushButton, QWidget

from ..core.data import style
from ..core.data.sources import BACKGROUND, CONFIRMED, REJECTED
from ..core.workflows import live
from .keys import Keys
from .marks import VERDICTS, Mark, outline_of
from .overlay import as_image
from .session import Session

CHIP = 124  # its side, in pixels of the screen
VIEW = 120  # the most pixels of the raster across the map


class ReviewPage(QWidget):
    """Shows one detection, which stays as the list is ranked again, so no key hits another."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._candidates: list[live.Suggestion] | None = None
        self._passed: list[tuple[live.Suggestion, Mark | None]] = []
        self.current: live.Suggestion | None = None
        self.order = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus)
        self.order.addItems(["Best first", "Teaches most first"])
        self.order.setToolTip(
            "What teaches most scores well, and is unlike anything marked so far."
        )
        self.chip, self.caption = QLabel(), QLabel(wordWrap=True)
        self.caption.setTextFormat(Qt.TextFormat.PlainText)
        self.chip.setFixedSize(CHIP, CHIP)
        self.buttons = {
            key: QPushButton(f"{title} ({key})")
            for key, title in zip("YNSB", ("Confirm", "Reject", "Skip", "Back"))
        }
        self.keys = Keys(self, self.buttons)
        self.band = QgsRubberBand(session.canvas, Qgis.GeometryType.Point)
        self.band.setIcon(QgsRubberBand.IconType.ICON_BOX)
        self.band.setIconSize(30)
        self.band.setWidth(2)
        self.band.setStrokeColor(QColor("white"))
        self.band.setSecondaryStrokeColor(QColor("black"))

        grid = QGridLayout(self)
        grid.addWidget(self.chip, 0, 0, 2, 1)
        grid.addWidget(self.order, 0, 1)
        grid.addWidget(self.caption, 1, 1)
        for place, button in enumerate(self.buttons.values()):
            grid.addWidget(button, 2 + place // 2, place % 2)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.buttons["Y"].clicked.connect(lambda: self._judge(CONFIRMED))
        self.buttons["N"].clicked.connect(lambda: self._judge(REJECTED))
        self.buttons["S"].clicked.connect(lambda: self._judge(None))
        self.buttons["B"].clicked.connect(self._back)
        self.order.activated.connect(self._next)
        session.taught.connect(self._rescore)
        session.ranked.connect(self._take)
        self._describe()

    def showEvent(self, _: object) -> None:
        self._session.want_list(True)
        self._next()

    def hideEvent(self, _: object) -> None:
        self._session.want_list(False)
        self.band.reset(Qgis.GeometryType.Point)

    def waiting(self) -> list[live.Suggestion]:
        """Return the detections that have had no verdict and no skip, in the chosen order."""
        marks, lesson = self._session.marks.all(), self._session.lesson
        settled = [one.outline for one in marks if one.review or one.name == BACKGROUND]
        settled += [outline_of(one.outline) for one, mark in self._passed if mark is None]
        left = [
            one
            for one in self._candidates or []
            if not any(outline.contains(one.x, one.y) for outline in settled)
        ]
        return live.by_instruction(left, lesson) if lesson and self.order.currentIndex() else left

    def _rescore(self) -> None:
        if (lesson := self._session.lesson) is None:
            self._candidates, self._passed = None, []
            self._show(None)
        elif self._candidates and lesson.learned is not None:
            self._take(live.rescored(self._candidates, lesson))
        else:
            self._describe()

    def _take(self, candidates: list[live.Suggestion]) -> None:
        self._candidates = candidates
        if self.current is None and self.isVisible():
            self._next()
        self._describe()

    def _judge(self, verdict: str | None) -> None:
        if (one := self.current) is None:
            return
        mark = Mark(outline_of(one.outline), one.name, verdict, VERDICTS) if verdict else None
        self._passed.append((one, mark))
        self._session.marks.edit([mark] if mark else [])
        self._next()

    def _back(self) -> None:
        if self._passed:
            one, mark = self._passed.pop()
            self._session.marks.edit(removed=[mark] if mark else [])
            self._show(one)

    def _next(self) -> None:
        self._show(next(iter(self.waiting()), None))

    def _show(self, one: live.Suggestion | None) -> None:
        self.current = one
        self.chip.clear()
        self.band.reset(Qgis.GeometryType.Point)
        self._describe()
        if one is not None and self.isVisible():
            self.setFocus()
            self._follow(one)
            self.inspect()

    @property
    def has_chip(self) -> bool:
        return self.chip.pixmap() is not None and not self.chip.pixmap().isNull()

    def inspect(self) -> None:
        if self.current is not None:
            self._session.inspect(self.current.x, self.current.y, self._draw_chip)

    def _follow(self, one: live.Suggestion) -> None:
        canvas, raster = self._session.canvas, self._session.raster
        if raster is None:
            return
        try:
            centre, beside = (
                self._session.to_canvas().transform(QgsPointXY(x, one.y))
                for x in (one.x, one.x + VIEW * raster.rasterUnitsPerPixelX())
            )
        except QgsCsException:
            return
        self.band.setToGeometry(QgsGeometry.fromPointXY(QgsPointXY(one.x, one.y)), raster.crs())
        canvas.setCenter(centre)
        canvas.zoomByFactor(min(1, centre.distance(beside) / canvas.extent().width()))

    def _draw_chip(self, found: live.Inspection | None) -> None:
        if found is None:
            return
        side = round(CHIP * self.devicePixelRatioF())
        picture = QPixmap.fromImage(
            as_image((255 * found.chip).astype(np.uint8)).scaled(side, side)
        )
        painter = QPainter(picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(style.DETECTION), side / 90))
        painter.drawEllipse(QPointF(side / 2, side / 2), side / 10, side / 10)
        painter.end()
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        self.chip.setPixmap(picture)

    def _describe(self) -> None:
        verdicts = [mark.review for mark in self._session.marks.all() if mark.role == VERDICTS]
        tally = f"{verdicts.count(CONFIRMED)} confirmed, {verdicts.count(REJECTED)} rejected"
        if (one := self.current) is not None:
            doubt = "Likely" if one.is_likely else "Doubtful"
            likely = sum(other.is_likely for other in self.waiting())
            text = f"{doubt}: {one.name}\nScore {one.score:.2f}\n\n{tally}\n{likely} likely to go"
        elif self._session.lesson is None:
            text = "Mark a target first."
        else:
            text = "Mapping the raster…" if self._candidates is None else f"All are seen.\n{tally}"
        self.caption.setText(text)
        for key, button in self.buttons.items():
            button.setEnabled(bool(self._passed) if key == "B" else one is not None)
