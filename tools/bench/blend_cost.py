"""How much longer the automatic method's map takes than a single ACE map."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...core.data.model import TARGET, Model
from ...core.data.sources import Labels, RasterSource
from ...core.solvers.auto.ensemble import Ensemble
from ...core.solvers.auto.experts import Expert
from ...core.workflows import detection_map, learn_signature
from .cube import SIDE, write_cube
from .timing import QUIET, seconds

MAX_RATIO = 3.0  # a margin over the worst in docs/benchmarks.md, since such short runs vary
REPEATS = 3


def run() -> bool:
    print(f"Best of {REPEATS} maps of {SIDE} x {SIDE} pixels, with every kind of expert:")
    ratios = []
    for bands in (4, 32, 224):
        with tempfile.TemporaryDirectory() as name:
            raster = write_cube(Path(name) / "cube.tif", bands)
            labels = Labels(GeoDataFrame(geometry=[shapely.box(x, 0, x + 9, 9) for x in (0, 99)]))
            model = _enlarge(learn_signature(raster, labels, progress=QUIET))
            for background in ("model", "scene"):
                ace, blend = (_seconds(raster, model, d, background) for d in ("ace", "blend"))
                ratios.append(blend / ace)
                print(
                    f"{bands:4} bands, the {background}'s background: ACE {ace:5.2f} s, "
                    f"blend {blend:5.2f} s, ratio {ratios[-1]:.1f}",
                    flush=True,
                )
    print(f"Highest ratio: {max(ratios):.1f} (bound: {MAX_RATIO:g})")
    return max(ratios) <= MAX_RATIO


def _enlarge(model: Model) -> Model:
    learned = model.detector
    assert isinstance(learned, Ensemble)
    material, terms = learned.materials[0], sum(learned.kernel.landmarks.shape)
    experts = [
        Expert(view, is_cosine, np.repeat(material.spectra, count, axis=0), 0, 1, 0.1)
        for view, count in (("pixel", 1), ("local", 1), ("pixel", 5))
        for is_cosine in (True, False)
    ]
    experts.append(Expert("area", False, np.ones((1, terms)), 0, 1, 0.1))
    learned = replace(learned, materials=(replace(material, experts=tuple(experts)),))
    return replace(model, fits={TARGET: replace(model.fit, detector=learned)})


def _seconds(raster: RasterSource, model: Model, detector: str, background: str) -> float:
    output = Path(raster.path).with_name("map.tif")
    call = partial(detection_map, raster, model, output, detector=detector, background=background)
    return min(seconds(call) for _ in range(REPEATS))
