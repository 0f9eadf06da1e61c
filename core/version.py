"""The version, which `metadata.txt` holds for QGIS."""

from configparser import ConfigParser
from pathlib import Path


def version() -> str:
    """Return the plugin's version number as text."""
    metadata = ConfigParser(interpolation=None)
    metadata.read(Path(__file__).parents[1] / "metadata.txt", encoding="utf-8")
    return metadata.get("general", "version", fallback="")
