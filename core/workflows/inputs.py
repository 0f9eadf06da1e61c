"""Opening what a job is given: its rasters, and its model or its library."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from .. import log
from ..data.detector import Detector
from ..data.library import Library
from ..data.model import Model
from ..errors import BagsightError
from ..io.library import read_library
from ..io.model_file import is_model_file, read_model
from ..io.output import Outputs, PathLike
from ..io.paths import resolved
from ..io.raster.cube import Cube
from ..io.raster.sampling import sample_pixels
from ..io.raster.scene import Raster, Scene, listed, open_scene
from ..progress import step
from ..solvers.emil.classifier import Classifier
from ..solvers.signature import Signature
from ..transfer import NotDates, refuse_dates

DATES_AND_MORE = (
    "DATES are stacked on INPUT alone, so the further rasters (MORE_INPUTS) would lack them. Join "
    "each date's tiles with Build Virtual Raster, and give those as INPUT and DATES. In Python, "
    "each further raster may be a Dates of as many dates."
)


@contextmanager
def open_scenes(raster: Raster, more: Iterable[Raster]) -> Iterator[list[Scene]]:
    """Open a raster and any further ones, leaving out those that are repeated or empty.

    Further ones that look like dates of the same ground are refused, unless they are `NotDates`.
    """
    rasters = [raster, *listed(more, "further rasters")]
    with ExitStack() as stack:
        scenes: dict[object, Scene] = {}
        for one in rasters:
            scene = stack.enter_context(open_scene(one))
            if not scenes or is_of_use(scene.cube):
                name = resolved(scene.name) if scene.files else id(one)
                # Two views of one file may show different ground.
                scenes.setdefault((name, scene.grid.window, scene.grid.transform), scene)
        distinct = [*scenes.values()]
        has_dates = any(scene.bands.date_starts for scene in distinct)
        if has_dates and len({scene.bands.date_count for scene in distinct}) > 1:
            raise BagsightError(DATES_AND_MORE)
        if not isinstance(more, NotDates):
            refuse_dates(distinct)
        yield distinct


def is_of_use(cube: Cube) -> bool:
    """Return whether a further raster has any valid pixel, and warn if it has none."""
    with open_scene(cube) as scene, step(0):
        some = sample_pixels(scene, 1, np.random.default_rng(0), with_gaps=True)
    if not len(some.pixels):
        log.warn(f"'{cube.name}' is all nodata or excluded, so it is left out.")
    return bool(len(some.pixels))


def load_model(model: Model | PathLike, outputs: Outputs, kind: type[Detector] = Detector) -> Model:
    """Open a model of one kind, or of any, and keep any output from replacing its file."""
    if not isinstance(model, Model):
        outputs.protect([model])
        model = read_model(model)
    kind.required(model.detector)
    return model


def load_target_model(model: Model | PathLike, outputs: Outputs) -> Model:
    """Open a model whose map has targets to list. Any other kind is sent to its own tool."""
    model = load_model(model, outputs)
    if model.detector.TOOL != Signature.TOOL:
        Signature.required(model.detector)
    return model


def load_spectra(given: Model | Library | PathLike, outputs: Outputs) -> Model | Library:
    """Open a model or a library, and keep any output from replacing its files."""
    if isinstance(given, (str, os.PathLike)) and not is_model_file(Path(given)):
        given = read_library(given)
    if not isinstance(given, Library):
        model = load_model(given, outputs)
        if isinstance(model.detector, Classifier):
            Signature.required(model.detector)
        return model
    outputs.protect(given.files)
    return given


def load_library(given: Library | PathLike) -> Library:
    """Open a library, and refuse a model in its place."""
    if not isinstance(given, Library):
        if is_model_file(Path(given)):
            raise BagsightError(
                f"'{given}' is a model, and not a spectral library. To use its spectra as one, "
                "write them with OUTPUT_SPECTRA as you learn."
            )
        given = read_library(given)
    return given
