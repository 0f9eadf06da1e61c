"""The key that holds the automatic method's blend."""

from ...data.blend import Blend, Candidate, Expert, Material, View
from .values import Part, amount, array, expect, read_background


def read_blend(part: Part, bands: int) -> Blend:
    views = [
        View(bool(view["unit_norm"]), read_background(view["background"], bands))
        for view in part["views"]
    ]
    materials = [_material(material, len(views), bands) for material in part["materials"]]
    expect(materials, "materials")
    return Blend(tuple(views), tuple(materials))


def _material(part: Part, views: int, bands: int) -> Material:
    experts = tuple(_expert(expert, views, bands) for expert in part["experts"])
    expect(experts, "experts")
    candidates = tuple(
        Candidate(str(one["name"]), _optional(one, "score"), amount(one, "weight"))
        for one in part["candidates"]
    )
    spectra = array(part, "spectra", None, bands)
    return Material(
        experts, spectra, candidates, _optional(part, "baseline"), _optional(part, "luck")
    )


def _expert(part: Part, views: int, bands: int) -> Expert:
    expect(part["view"] in range(views), "view")
    return Expert(int(part["view"]), amount(part, "weight"), array(part, "spectra", None, bands))


def _optional(part: Part, key: str) -> float | None:
    return None if part[key] is None else amount(part, key)
