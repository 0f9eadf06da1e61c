"""The answer so far, which stays in view on every page."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QLabel, QVBoxLayout, QWidget

from .session import Session


class Answer(QWidget):
    """A line in bold, and a line on how sure that is. It is grey while it is out of date."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._of_sample: tuple[str, ...] = ()
        self.headline, self.detail = QLabel(wordWrap=True), QLabel(wordWrap=True)
        font = self.headline.font()
        font.setBold(True)
        self.headline.setFont(font)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for label in (self.headline, self.detail):
            label.setTextFormat(Qt.TextFormat.PlainText)
            layout.addWidget(label)
        self._ticks = QTimer(self, interval=400, timeout=self._show)
        session.summed.connect(self._show)
        session.taught.connect(self._show)

    def show_sample(self, *lines: str) -> None:
        """Show the two lines of a sample that is being checked, or with none the job's again."""
        self._of_sample = lines
        self._show()

    def _show(self) -> None:
        session = self._session
        is_stale = session.is_stale and not self._of_sample
        headline, detail = self._of_sample or self._lines()
        if is_stale:
            detail = session.activity
            self._ticks.start()
        else:
            self._ticks.stop()
        self.headline.setText(headline)
        self.headline.setEnabled(not is_stale)
        self.detail.setText(detail)

    def _lines(self) -> tuple[str, str]:
        session = self._session
        where = "" if session.area is None else " in the area"
        if session.marks.setup.of_cover:
            if session.lesson is None or session.outlook is None:
                return "No accuracy yet", ""
            overall, (low, high) = session.outlook.overall, session.outlook.overall.interval
            headline = f"About {overall.accuracy:.0%} of each class should be right"
            return headline, f"The 95% interval is {low:.0%} to {high:.0%}."
        if (listing := session.listing) is None:
            return "No list yet", ""
        if (others := listing.others) is None:
            return listing.answer, "The model does not say how many there are."
        interval = f"{others.low:,} to {others.high:,}"
        which = "Beyond those confirmed" if listing.confirmed else "In all"
        return listing.answer, f"{which}: {interval}{where} (95% interval)"
