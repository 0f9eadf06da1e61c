"""How a command is typed on this system."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsApplication


def launcher(system: str) -> str:
    """Return what starts this QGIS's `qgis_process` from a plain shell."""
    if system == "win32" and (root := os.environ.get("OSGEO4W_ROOT")):
        edition = Path(QgsApplication.prefixPath()).name  # qgis, qgis-ltr or qgis-dev
        return os.path.join(root, "bin", f"qgis_process-{edition}.bat")
    home = Path(QgsApplication.applicationDirPath())
    own = [file for file in (home / "bin/qgis_process", home / "qgis_process") if file.is_file()]
    is_on_path = system != "darwin" and shutil.which("qgis_process")
    return str(own[0]) if own and not is_on_path else "qgis_process"


def command_line(words: Sequence[str], system: str) -> str:
    """Quote and join words for the system's shell, which on Windows is the Command Prompt."""
    return " ".join(map(_for_cmd, words)) if system == "win32" else shlex.join(words)


def _for_cmd(word: str) -> str:
    """Quote a word for the Command Prompt.

    Quotes shield | and &, but not %, which is escaped between them. A quotation mark is doubled,
    and so are any backslashes before it or before the closing one.
    """
    if re.fullmatch(r"[\w.:/\\=-]+", word, re.ASCII):
        return word
    parts = (re.sub(r'(\\*)("|$)', r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
