"""A model run over each raster in a folder, so that a failure spares the rest."""

from __future__ import annotations

import csv
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qgis.core import QgsProcessingOutputLayerDefinition, QgsProject, QgsVectorLayer

from ..core.workflows import live
from .job import AREAS_FILE, Job, Parameters
from .runs import Ending, Runner

MOST_LOADED = 20  # flights; of more, no result is added to the project
Row = dict[str, object]


class FolderRun:
    """Gives each flight a folder of results and a row of the summary. `done` gets the rows.

    The `shared` parameters are the model and any area of interest.
    """

    def __init__(
        self,
        runner: Runner,
        job: Job,
        flights: list[live.Flight],
        shared: Parameters,
        folder: Path,
        done: Callable[[list[Row]], None],
    ) -> None:
        self._runner, self._shared, self._folder, self._done = runner, shared, folder, done
        self._job = replace(job, keep="likely")  # since nothing is confirmed there yet
        self.flights = flights
        self.rows: list[Row] = []
        self._next()

    def _next(self) -> None:
        if len(self.rows) == len(self.flights):
            self._done(self.rows)
            return
        flight = self.flights[len(self.rows)]
        settings = self._job.settings(self._folder / flight.name, flight.name, flight.is_on_earth)
        for name, output in settings.items():
            is_loaded = name == "OUTPUT" and len(self.flights) <= MOST_LOADED
            if isinstance(output, QgsProcessingOutputLayerDefinition) and not is_loaded:
                settings[name] = output.sink.staticValue()
        parameters = {"INPUT": str(flight.path), **self._shared, **settings}
        self._runner.start(self._job.applier, parameters, self._ended)

    def _ended(self, ending: Ending) -> None:
        flight = self.flights[len(self.rows)]
        if ending.results:
            for layer in ending.layers if self._job.of_cover else []:  # or they hide the imagery
                node = QgsProject.instance().layerTreeRoot().findLayer(layer)
                node.setItemVisibilityChecked(False)
            warnings = [*self._job.warnings(flight.is_on_earth), *ending.warnings]
            row = {"status": "done", **self._figures(ending, flight), "notes": " ".join(warnings)}
        elif ending.error:
            row = {"status": "failed", "notes": ending.error}
        else:
            left = self.flights[len(self.rows) :]
            self._done(self.rows + [{"flight": one.name, "status": "cancelled"} for one in left])
            return
        self.rows.append({"flight": flight.name, **row})
        self._next()

    def _figures(self, ending: Ending, flight: live.Flight) -> Row:
        results = ending.results
        if not self._job.of_cover:
            listed = QgsVectorLayer(results["OUTPUT"]).featureCount()
            ends = {
                f"new_targets{end.lower()}": results[f"NEW_TARGETS{end}"]
                for end in ("", "_LOW", "_HIGH")
            }
            return {"listed": listed, **ends}
        with (self._folder / flight.name / AREAS_FILE).open(encoding="utf-8-sig") as file:
            areas = {f"ha of {one['class']}": one["hectares"] for one in csv.DictReader(file)}
        return {"expected_accuracy": results["EXPECTED_ACCURACY"], **areas}
