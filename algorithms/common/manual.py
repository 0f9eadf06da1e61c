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
_HEADING = re.compile(r"<(?P<tag>h\d)(?P<attributes>.*?)>(?P<words>.*?)</(?P=tag)>")
_LINK_TO_PAGE = re.compile(r'(href="[^":]*)\.md\b')
_LINK_TO_OTHER_FILE = re.compile(r'((?:src|href)=")(?=[^":#]*(?<!\.html)")')  # such as a picture


def help_address(title: str) -> str:
    """Return the address of the manual's section on an algorithm."""
    page = ROOT / "docs/algorithms.md"
    if QgsApplication.platform() == "desktop":  # Qt lays out no text without a screen
        page = _pages() / "docs/algorithms.html"
    return f"{QUrl.fromLocalFile(str(page)).toEncoded().data().decode()}#{_anchor(title)}"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w-]", "", re.sub("<.*?>", "", heading).lower().replace(" ", "-"))


def _with_anchor(heading: re.Match[str]) -> str:
    tag, attributes, words = heading.groups()
    return f'<{tag} id="{_anchor(words)}"{attributes}>{words}</{tag}>'


@cache
def _pages() -> Path:
    """Write every page as HTML in a temporary folder, and return that."""
    folder = Path(QgsProcessingUtils.tempFolder(), "bagsight-manual")
    for source in [*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")]:
        document = QTextDocument()
        document.setMarkdown(source.read_text("utf-8"))
        text = document.toHtml().replace("</head>", f'<meta charset="utf-8">{STYLE}</head>')
        text = _HEADING.sub(_with_anchor, text)
        text = _LINK_TO_PAGE.sub(r"\1.html", text)
        text = _LINK_TO_OTHER_FILE.sub(rf"\1{source.parent.as_uri()}/", text)
        page = folder / source.relative_to(ROOT).with_suffix(".html")
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(text, "utf-8")
    return folder
