"""Real QGIS, started once, with the plugin loaded as QGIS loads it."""

import os

import bagsight
import pytest
from bagsight.test.scenes import CRS
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
)


@pytest.fixture(scope="session", autouse=True)
def plugin():
    application = QgsApplication([], False)
    application.initQgis()
    plugin = bagsight.classFactory(None)
    plugin.initGui()
    yield plugin
    plugin.unload()
    application.exitQgis()


@pytest.fixture
def project():
    yield QgsProject.instance()
    QgsProject.instance().clear()


@pytest.fixture
def run(project):
    """Run an algorithm or a model; a failure raises with the log as its message."""

    def run(algorithm, feedback=None, **parameters):
        if isinstance(algorithm, str):
            algorithm = QgsApplication.processingRegistry().createAlgorithmById(
                f"bagsight:{algorithm}"
            )
        values = {
            k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in parameters.items()
        }
        context, feedback = QgsProcessingContext(), feedback or QgsProcessingFeedback()
        context.setProject(project)
        results, succeeded = algorithm.run(values, context, feedback)
        if not succeeded:
            raise QgsProcessingException(feedback.textLog())
        return results

    return run


@pytest.fixture
def job(planted, tmp_path):
    """The least that learning takes. The bags are in another CRS than the raster."""
    planted.labels.features.set_crs(CRS).to_crs(4326).to_file(tmp_path / "bags.gpkg")
    return {
        "INPUT": planted.raster.path,
        "BAGS": str(tmp_path / "bags.gpkg"),
        "OUTPUT": str(tmp_path / "model.json"),
    }
