"""The parameter by which a map is made on a Dask cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsProcessingParameterString

from .base import Algorithm
from .dependencies import require_extra
from .inputs import Inputs

if TYPE_CHECKING:
    from distributed import Client


def add_scheduler(algorithm: Algorithm) -> None:
    algorithm.add_advanced(
        QgsProcessingParameterString("SCHEDULER", "Dask scheduler", optional=True),
        "The address of a running Dask cluster, such as tcp://host:8786, to share the work out "
        "on. Its machines need Bagsight, and the raster under the same path. A rerun skips what "
        "is finished. For many scenes, run this as a batch.",
    )


def requested_client(inputs: Inputs) -> Client | None:
    """Connect to the scheduler that the run names, if any, until the run ends."""
    from ...core.io.maps.cluster import connect

    if not (address := inputs["SCHEDULER"].strip()):
        return None
    require_extra("distributed", "A Dask scheduler", "Leave its address empty, to map here.")
    return inputs.opened.enter_context(connect(address))
