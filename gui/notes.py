"""What the panel has to say: the answer, which is always in view, and the notes under it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from html import escape
from typing import NamedTuple

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtWidgets import QFrame, QTextBrowser

# What a note is about, in the order in which they are shown.
TROUBLE, SAMPLE, LAYER, ADVICE, OFFER, LIBRARY, RASTER, LESSON, LIST, COLOURS = range(10)
MOST_LINES = 5
WARNING_SIGN = '<span style="color:#d9820a">⚠</span> '


class Note(NamedTuple):
    """Some plain text, and any link after it with what that does."""

    text: str
    link: str = ""
    action: Callable[[], None] | None = None
    is_warning: bool = False


def as_warnings(texts: Iterable[str]) -> list[Note]:
    return [Note(text, is_warning=True) for text in texts]


class Notes(QTextBrowser):
    """Shows the newest notes on each topic. With `most_lines`, it is no higher than they need."""

    def __init__(self, most_lines: int | None = MOST_LINES) -> None:
        super().__init__(openLinks=False, frameShape=QFrame.Shape.NoFrame)
        self._most_lines = most_lines
        self._topics: dict[int, list[Note]] = {}
        self.notes: list[Note] = []
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QTextBrowser { background: transparent; border: none }")
        self.document().setDocumentMargin(1)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.anchorClicked.connect(self._follow)

    def put(self, topic: int, notes: list[Note]) -> None:
        self._topics[topic] = notes
        # While a sample is checked, what the marks teach is beside the point.
        last = SAMPLE if self._topics.get(SAMPLE) else max(self._topics)
        every = [note for at, own in sorted(self._topics.items()) if at <= last for note in own]
        every = [*{(note.text, note.link): note for note in every}.values()]
        is_same = [one[:2] for one in every] == [one[:2] for one in self.notes]
        self.notes = every
        if not is_same:
            self.setHtml("".join(_paragraph(note, at) for at, note in enumerate(every)))

    def _fit(self) -> None:
        if self._most_lines:
            most = self._most_lines * self.fontMetrics().lineSpacing()
            self.setFixedHeight(min(int(self.document().size().height()), most) + 3)

    def _follow(self, address: QUrl) -> None:
        if action := self.notes[int(address.fragment())].action:
            action()


def _paragraph(note: Note, position: int) -> str:
    link = f' <a href="#{position}">{escape(note.link)}</a>' if note.link else ""
    sign = WARNING_SIGN if note.is_warning else ""
    return f'<p style="margin:0 0 2px 0">{sign}{escape(note.text)}{link}</p>'
