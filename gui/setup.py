"""What the user has chosen for a raster beside its marks, as the project stores it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from qgis.core import QgsMapLayer, QgsProject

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

    @classmethod
    def of(cls, marks: QgsMapLayer | None) -> Setup:
        if marks is None or not marks.customProperty(SETUP):
            return cls()
        stored = json.loads(marks.customProperty(SETUP))
        model = QgsProject.instance().readPath(stored["model"])
        return cls(stored["of_cover"], model, tuple(stored["carried"]))

    def store(self, marks: QgsMapLayer) -> None:
        model = QgsProject.instance().writePath(self.model)
        marks.setCustomProperty(SETUP, json.dumps(asdict(self) | {"model": model}))
