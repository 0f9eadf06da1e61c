"""Brings a model file of any earlier format up to today's. No other code knows of those."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from ...data.arrays import Floats, unit_length
from ...data.background import Background
from ...data.space import Space
from ...data.stored import Part, amount, array, expect, read_background
from ...solvers.auto.ensemble import Ensemble
from ...solvers.auto.experts import Expert, Material
from ...solvers.auto.scoring import HALF_HEIGHT
from ...solvers.kernel import Kernel

# Format 1 scored by a cosine, and an ensemble bounds its height. At this scale the two agree at
# 0 and at 0.5, and stay close between.
COSINE_SCALE = 0.5 / HALF_HEIGHT
MOSTLY_SHAPES = 2 / 3  # of the weight; on 20 real tasks the two spaces were about as near there


def migrate(document: Part) -> Part:
    """Give a document the keys that it lacks, in place."""
    document["scene"].setdefault("spectrum", document["background"]["mean"])
    document["scene"].setdefault("states_units", False)
    for part in document.get("classes", {"": document}).values():
        record = part["fit"]
        record.setdefault("ending", "converged" if record["converged"] else "limit")
        record.setdefault("accuracy", None)
        if "cover" in part:
            part["cover"].setdefault("is_thing", False)
    if "blend" in document:
        blend = document.pop("blend")
        document["ensemble"] = asdict(_ensemble(blend, len(document["bands"]["numbers"])))
        # An ensemble has no place for its second view or its held-out scores, so the record has it.
        document["options"]["format_1_blend"] = blend
    return document


def _ensemble(blend: Part, bands: int) -> Ensemble:
    """Return the ensemble that is nearest to a blend of format 1.

    That added up ACE in two views: of the pixels as they are, and of pixels scaled to length 1.
    An ensemble has one space. It takes the first view's, and the experts of the second are carried
    into it, unless those have most of the weight.
    """
    views = [
        (bool(one["unit_norm"]), read_background(one["background"], bands))
        for one in blend["views"]
    ]
    expect(not views[0][0], "views")
    plain, shapes = views[0][1], views[-1][1]
    experts = [expert for material in blend["materials"] for expert in material["experts"]]
    expect(experts and all(one["view"] in range(len(views)) for one in experts), "view")
    of_shapes = sum(amount(one, "weight") for one in experts if views[one["view"]][0])
    is_of_shapes = of_shapes > MOSTLY_SHAPES * len(blend["materials"])

    def carried(expert: Part) -> Expert:
        unit_norm, background = views[expert["view"]]
        directions = array(expert, "spectra", None, bands) - background.mean
        if unit_norm and not is_of_shapes:
            directions = _from_unit_norm(directions, background, plain)
        return Expert("pixel", True, directions, 0.0, COSINE_SCALE, amount(expert, "weight"))

    materials = []
    for material in blend["materials"]:
        guesses = {str(one["name"]): amount(one, "weight") for one in material["candidates"]}
        spectra = array(material, "spectra", None, bands)
        # Format 1 estimated no confidence, and only learning reads it.
        materials.append(Material(tuple(map(carried, material["experts"])), spectra, guesses, 0.0))
    own = _blind_to_brightness(shapes, plain) if is_of_shapes else plain
    return Ensemble(Space(own, own.covariance), Kernel.none(own.mean), tuple(materials))


def _blind_to_brightness(shapes: Background, plain: Background) -> Background:
    """Return the statistics of shapes at the scene's brightness, which is then free to vary.

    ACE ignores length, so on these it is nearly ACE on pixels of length 1.
    """
    brightness = np.linalg.norm(plain.mean)
    covariance = shapes.covariance + np.outer(shapes.mean, shapes.mean)
    return Background(brightness * shapes.mean, brightness**2 * covariance)


def _from_unit_norm(directions: Floats, shapes: Background, plain: Background) -> Floats:
    """Return the directions whose plain filters act as these do on pixels of length 1.

    Such a filter w scores a pixel x as w·(x / |x| - m). Near the mean, where |x| is about x's reach
    along the mean's own direction, that has the sign of a linear filter on x.
    """
    filters = np.linalg.solve(shapes.covariance, directions.T).T
    filters -= np.outer(filters @ shapes.mean, unit_length(plain.mean))
    return filters @ plain.covariance
