"""The manual that ships with the plugin, as pages for a browser."""

import re
from functools import cache
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingUtils
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QTextDocument

ROOT = Path(__file__).resolve().parents[2]
STYLE = (
    "<style>body{max-width:54em;margin:2em auto;font:16px/1.5 sans-serif!important}"
    "img{max-width:100%}table{border-collapse:collapse}td{padding:.3em!important}</style>"
)


def help_address(title: str) -> str:
    """Return the address of the manual's section on the algorithm with this `title`."""
    page = ROOT / "docs/algorithms.md"
    if QgsApplication.platform() == "desktop":  # Qt lays out no text without a screen
        page = _pages() / "docs/algorithms.html"
    return f"{QUrl.fromLocalFile(str(page)).toEncoded().data().decode()}#{_anchor(title)}"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w-]", "", re.sub("<.*?>", "", heading).lower().replace(" ", "-"))


@cache
def _pages() -> Path:
    folder = Path(QgsProcessingUtils.tempFolder(), "bagsight-manual")
    for source in [*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")]:
        document = QTextDocument()
        document.setMarkdown(source.read_text("utf-8"))
        text = document.toHtml().replace("</head>", f'<meta charset="utf-8">{STYLE}</head>')
        text = re.sub(
            r"<(h\d)(.*?>)(.*?)</\1>", lambda it: f'<{it[1]} id="{_anchor(it[3])}"{it[0][3:]}', text
        )
        text = re.sub(r'(href="[^":]*)\.md\b', r"\1.html", text)
        text = re.sub(
            r'((?:src|href)=")(?=[^":#]*(?<!\.html)")', rf"\1{source.parent.as_uri()}/", text
        )
        page = folder / source.relative_to(ROOT).with_suffix(".html")
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(text, "utf-8")
    return folder
