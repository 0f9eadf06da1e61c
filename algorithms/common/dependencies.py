"""The packages that a run needs beyond QGIS, and how a user gets them."""

import importlib
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from ...core.errors import BagsightError

REQUIRED = ("rasterio", "shapely", "geopandas", "scipy", "charset_normalizer")
FOR_REPORTS = ("matplotlib", "jinja2")
FOR_WAYPOINTS = ("pyogrio",)
# As in pyproject.toml. An older one imports, and then fails in the midst of a run.
OLDEST = {
    "numpy": "1.26",
    "scipy": "1.11",
    "rasterio": "1.3",
    "shapely": "2.0",
    "geopandas": "1.0",
    "pandas": "2.1",
}


def require(packages: tuple[str, ...] = REQUIRED, who: str = "Bagsight") -> None:
    """Fail unless the packages import. The message says who needs them, and how to get them."""
    _require_new_enough()
    if faults := _faults(packages):
        listed = "; ".join(f"{name} ({error})" for name, error in faults.items())
        remedy = how_to_install(list(faults), _system())
        raise BagsightError(
            f"{who} needs Python packages that QGIS cannot import: {listed}. {remedy} Then "
            "restart QGIS."
        )


def _require_new_enough() -> None:
    missing = _faults(tuple(OLDEST))
    found = {name: sys.modules[name].__version__ for name in OLDEST if name not in missing}
    if old := [name for name in found if _numbers(found[name]) < _numbers(OLDEST[name])]:
        listed = "; ".join(f"{name} {OLDEST[name]}, and has {found[name]}" for name in old)
        raise BagsightError(
            f"This QGIS has Python packages that are too old for Bagsight. It needs {listed}. "
            + how_to_update(old, _system())
        )


def _numbers(version: str) -> list[int]:
    return [int(one) for one in re.findall(r"\d+", version)[:2]]


def notice() -> str:
    """Say what is missing and how to get it, or return "". It imports nothing, so is quick."""
    missing = [name for name in (*REQUIRED, *FOR_REPORTS, *FOR_WAYPOINTS) if not find_spec(name)]
    if not missing:
        return ""
    remedy = how_to_install(missing, _system())
    return f"Bagsight needs the Python packages {', '.join(missing)}. {remedy} Then restart QGIS."


def _system() -> str:
    return "conda" if Path(sys.prefix, "conda-meta").is_dir() else sys.platform


def require_extra(package: str, who: str, instead: str) -> None:
    """Fail unless an optional package imports. The message says what to do instead."""
    if faults := _faults((package,)):
        raise BagsightError(
            f"{who} needs the Python package {package}, which QGIS cannot import "
            f"({faults[package]}). {instead} QGIS's installers lack {package}; with QGIS from "
            f"conda-forge, run: conda install -c conda-forge {package}."
        )


def _faults(packages: tuple[str, ...]) -> dict[str, Exception]:
    faults: dict[str, Exception] = {}
    for name in packages:
        try:
            importlib.import_module(name)
        except (ImportError, ValueError) as error:  # the latter if built for another NumPy
            faults[name] = error
    return faults


def how_to_install(packages: list[str], system: str) -> str:
    """Say how a system gets packages. It is never by pip, whose builds can break QGIS's own."""
    packages = [name.replace("_", "-") for name in packages]  # as installers spell them
    plain = " ".join(packages)
    prefixed = " ".join(f"python3-{name}" for name in packages)
    if system == "conda":
        return f"In QGIS's environment, run: conda install -c conda-forge {plain}."
    if system == "win32":
        return (
            "Close QGIS. In the Start menu, open QGIS's folder and run OSGeo4W Setup, which comes "
            "with the standalone installer too. Choose Advanced Install, and press Next until you "
            "see the list of packages. Search for each of these, click its Skip, and finish: "
            f"{prefixed}."
        )
    if system == "darwin":
        return f"Install the current QGIS from qgis.org, or QGIS from conda-forge with: {plain}."
    return f"Use the system's package manager, for example: sudo apt install {prefixed}."


def how_to_update(packages: list[str], system: str) -> str:
    """Say how a system gets newer packages. Only conda's can be updated apart from QGIS."""
    if system == "conda":
        wanted = " ".join(f'"{name}>={OLDEST[name]}"' for name in packages)
        return f"In QGIS's environment, run: conda install -c conda-forge {wanted}."
    if system in ("darwin", "win32"):
        return "Install QGIS 3.44 or later from qgis.org, which brings newer ones."
    return "Move to a newer release of your system, or install QGIS from conda-forge."
