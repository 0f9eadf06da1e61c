"""The keys of a model file that hold a detector, and the checks on the numbers in any key."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any, get_args

import numpy as np

from ...data import ensemble
from ...data.arrays import Floats
from ...data.background import Background
from ...data.blend import Blend, Candidate, Expert, Material, View
from ...data.classifier import Accuracy, Classifier, Rbf
from ...data.cover import Cover
from ...data.ensemble import Ensemble, Kernel, Space
from ...data.model import Detector
from ...data.options import EFUMI_E_STEPS
from ...data.signature import Ending, Fit, Mixture, Presence, Signature
from ...data.sources import MAX_CLASSES

Part = dict[str, Any]
SHARED = {"ensemble": ("space", "kernel"), "cover": ("kernel",)}  # by a model's classes
NEEDS: dict[str, tuple[type, ...]] = {"blend": (Blend, Ensemble), "cover": (Cover,), "emil": ()}
LARGEST = 1e100  # whose square is still finite


def array(part: Part, key: str, *shape: int | None) -> Floats:
    """Read finite numbers from a `key` of a `part`. In their `shape`, `None` is any length."""
    stated = part[key]
    try:
        values = np.array(stated, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"its '{key}' is not a number, or a list or a full table of numbers"
        ) from None
    expect(values.ndim == len(shape) and (np.abs(values) < LARGEST).all(), key)
    expect(all(n in (None, m) for n, m in zip(shape, values.shape)), key)
    return values


def amount(part: Part, key: str) -> float:
    """Read one number that is not negative from a `key` of a `part`."""
    value = float(array(part, key))
    expect(value >= 0, key)
    return value


def expect(condition: object, key: str) -> None:
    """Blame a `key` for the damage, unless a `condition` holds."""
    if not condition:
        raise ValueError(f"its '{key}' is not valid")


def omitting(part: Part, *keys: str) -> Part:
    """Return a `part` without those of some `keys` that hold nothing."""
    return {name: value for name, value in part.items() if name not in keys or value is not None}


def detector_keys(detector: Detector) -> Part:
    """Return the keys that hold a `detector`, but for its background."""
    fit, learned = detector.fit, detector.fit.learned
    record = {"converged": fit.converged, "settings": fit.settings, "history": fit.history}
    if isinstance(learned, Classifier):
        record["accuracy"] = fit.accuracy and asdict(fit.accuracy)
        return {"fit": record, "classifier": asdict(learned)}
    main = learned if isinstance(learned, Signature) else Signature(detector.spectra[0], "spectrum")
    keys: Part = {
        "detector": detector.rule,
        "fit": record | {"ending": fit.ending},
        "signature": {"values": main.values, "kind": main.kind},
        "mixture": main.mixture and omitting(asdict(main.mixture), "deviations"),
    }
    if isinstance(learned, Blend):
        keys["blend"] = asdict(learned)
    elif isinstance(learned, Ensemble):
        keys["ensemble"] = asdict(learned)
    elif isinstance(learned, Cover):
        keys["cover"] = asdict(learned)
        if not learned.is_thing:
            del keys["cover"]["is_thing"]
    return keys if detector.rejected is None else keys | {"rejected": detector.rejected}


def class_keys(detectors: dict[str, Detector]) -> Part:
    """Return the keys that hold the `detectors` of named classes, and once what they share."""
    classes = {name: detector_keys(detector) for name, detector in detectors.items()}
    shared: Part = {}
    for keys in classes.values():
        for kind in keys.keys() & SHARED:
            shared[kind] = {key: keys[kind].pop(key) for key in SHARED[kind]}
    return {"classes": classes, **shared}


def read_classes(document: Part, bands: int) -> dict[str, Detector]:
    """Read the detector of each class in a `document` that has so many `bands`."""
    detectors = {}
    for name, keys in dict(document["classes"]).items():
        whole = {kind: document[kind] | keys[kind] for kind in document.keys() & SHARED}
        detectors[name] = read_detector(document | keys | whole, bands)
    kinds = {(one.rule, type(one.fit.learned)) for one in detectors.values()}
    expect(len(kinds) == 1 and len(detectors) <= MAX_CLASSES, "classes")
    return detectors


def read_detector(document: Part, bands: int) -> Detector:
    """Read the detector in a `document` that has so many `bands`."""
    background, record = _background(document["background"], bands), document["fit"]
    history = tuple(array(record, "history", None).tolist())
    if document["method"] == "emil":
        settings = {name: amount(record["settings"], name) for name in dict(record["settings"])}
        accuracy = None if record["accuracy"] is None else _accuracy(record["accuracy"])
        ending: Ending = "converged" if record["converged"] else "limit"
        fit = Fit(_classifier(document["classifier"], bands), settings, history, ending, accuracy)
        return Detector("emil", fit, background)
    expect(record["ending"] in get_args(Ending), "ending")
    signature = _signature(document["signature"], document["mixture"], bands)
    learned: Signature | Blend | Ensemble | Cover = signature
    if "ensemble" in document:
        learned = _ensemble(document["ensemble"], bands)
    elif "cover" in document:
        learned = _cover(document["cover"], bands)
    elif "blend" in document:
        learned = _blend(document["blend"], bands)
    if not isinstance(learned, NEEDS.get(document["detector"], (object,))):
        raise ValueError(f"it lacks what its detector '{document['detector']}' has learned")
    fit = Fit(learned, dict(record["settings"]), history, record["ending"])
    rejected = array(document, "rejected", None, bands) if "rejected" in document else None
    return Detector(str(document["detector"]), fit, background, rejected)


def _background(part: Part, bands: int) -> Background:
    covariance = array(part, "covariance", bands, bands)
    expect(np.linalg.eigvalsh(covariance)[0] > 0, "covariance")
    return Background(array(part, "mean", bands), covariance)


def _signature(part: Part, mixture: Part | None, bands: int) -> Signature:
    expect(part["kind"] in ("spectrum", "direction"), "kind")
    mixed = None if mixture is None else _mixture(mixture, bands)
    return Signature(array(part, "values", bands), part["kind"], mixed)


def _mixture(part: Part, bands: int) -> Mixture:
    rule = part["presence"]
    expect(rule["rule"] in EFUMI_E_STEPS, "rule")
    presence = Presence(rule["rule"], amount(rule, "beta"), amount(rule, "slack_penalty"))
    deviations = array(part, "deviations", bands) if "deviations" in part else None
    expect(deviations is None or (deviations > 1 / LARGEST).all(), "deviations")
    endmembers = array(part, "endmembers", None, bands)
    return Mixture(endmembers, presence, bool(part["unit_norm"]), deviations)


def _ensemble(part: Part, bands: int) -> Ensemble:
    roughness = array(part["space"], "roughness", bands, bands)
    kernel = _area_kernel(part["kernel"], bands)
    terms = kernel.projection.shape[1] + len(kernel.landmarks)

    def expert(one: Part) -> ensemble.Expert:
        view, is_area = one["view"], one["view"] == "area"
        expect(view in ensemble.VIEWS and not (is_area and one["is_cosine"]), "view")
        expect(amount(one, "scale") > 1 / LARGEST, "scale")
        directions = array(one, "directions", None, terms if is_area else bands)
        level = float(array(one, "centre")), amount(one, "scale")
        return ensemble.Expert(
            view, bool(one["is_cosine"]), directions, *level, amount(one, "weight")
        )

    def material(one: Part) -> ensemble.Material:
        expect(one["experts"], "experts")
        guesses = {name: amount(one["guesses"], name) for name in dict(one["guesses"])}
        experts, spectra = tuple(map(expert, one["experts"])), array(one, "spectra", None, bands)
        return ensemble.Material(experts, spectra, guesses, amount(one, "confidence"))

    expect(part["materials"], "materials")
    return Ensemble(
        Space(_background(part["space"]["background"], bands), roughness),
        kernel,
        tuple(map(material, part["materials"])),
    )


def _area_kernel(part: Part, bands: int) -> Kernel:
    projection = array(part, "projection", bands, None)
    landmarks = array(part, "landmarks", None, projection.shape[1])
    return Kernel(array(part, "centre", bands), projection, landmarks)


def _cover(part: Part, bands: int) -> Cover:
    kernel, own = _area_kernel(part["kernel"], bands), array(part, "own", None)
    expect(len(own) and np.isin(own, range(len(kernel.landmarks))).all(), "own")
    votes = array(part, "weights", len(kernel.landmarks)), float(array(part, "bias"))
    spectrum = array(part, "spectrum", bands)
    reach, is_thing = amount(part, "reach"), bool(part.get("is_thing", False))
    return Cover(kernel, *votes, own.astype(np.intp), reach, spectrum, is_thing)


def _blend(part: Part, bands: int) -> Blend:
    views = [
        View(bool(view["unit_norm"]), _background(view["background"], bands))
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


def _classifier(part: Part, bands: int) -> Classifier:
    kernel = None if part["kernel"] is None else _kernel(part["kernel"], bands)
    expect(amount(part, "weight_norm") > 0, "weight_norm")
    return Classifier(
        array(part, "centre", bands),
        kernel,
        array(part, "weights", len(kernel.landmarks) if kernel else bands),
        float(array(part, "bias")),
        amount(part, "weight_norm"),
        amount(part, "kappa"),
    )


def _kernel(part: Part, bands: int) -> Rbf:
    scaling = array(part, "scaling", bands, None)
    return Rbf(scaling, array(part, "landmarks", None, scaling.shape[1]), amount(part, "gamma"))


def _accuracy(part: Part) -> Accuracy:
    return Accuracy(*(int(amount(part, count.name)) for count in fields(Accuracy)))
