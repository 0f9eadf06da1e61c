"""What the user has chosen for a raster beside its marks, as the project stores it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from qgis.core import QgsMapLayer, QgsPathResolver, QgsProject

from .keeping import RASTER, file_of

SETUP = "bagsight/setup"  # a custom property of the layer of marks


@dataclass(frozen=True)
class Setup:
    """The job, and what else it learns from.

    Args:
        of_cover: Whether the job is land cover, and not targets.
        model: The file of a model that maps the raster in place of what the marks teach.
        carried: The ids of other rasters' layers of marks, which teach too.
    """

    of_cover: bool = False
    model: str = ""
    carried: tuple[str, ...] = ()

    @property
    def model_name(self) -> str:
        """The model's file and its folder, since every run writes one of the same name."""
        return "/".join(Path(self.model).parts[-2:])

    @classmethod
    def of(cls, marks: QgsMapLayer | None) -> Setup:
        if marks is None or not marks.customProperty(SETUP):
            return cls()
        stored = json.loads(marks.customProperty(SETUP))
        model = stored["model"]
        if model and not Path(model).exists():  # it may have moved with the raster
            moved = _from_raster(marks).readPath(stored["from_raster"])
            model = moved if Path(moved).exists() else model
        return cls(stored["of_cover"], model, tuple(stored["carried"]))

    def store(self, marks: QgsMapLayer) -> None:
        relative = {"from_raster": _from_raster(marks).writePath(self.model)} if self.model else {}
        marks.setCustomProperty(SETUP, json.dumps(asdict(self) | relative))


def _from_raster(marks: QgsMapLayer) -> QgsPathResolver:
    """A path from the project would break when that is saved in another folder."""
    raster = QgsProject.instance().mapLayer(marks.customProperty(RASTER))
    return QgsPathResolver("" if raster is None else file_of(raster))
