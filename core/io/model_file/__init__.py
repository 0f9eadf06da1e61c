"""The model file: one self-contained JSON document, described in docs/files.md."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ...data.bands import MAX_BANDS, Bands
from ...data.model import QUANTILES, TARGET, Anchors, Model, SceneSummary
from ...errors import BagsightError
from ..files import peek, read_bytes
from ..output import PathLike
from .detectors import (
    Part,
    amount,
    array,
    class_keys,
    detector_keys,
    expect,
    omitting,
    read_classes,
    read_detector,
)

FORMAT = "bagsight-model"
VERSION = 3
MAX_BYTES = 512 * 2**20  # enough for three covariances of MAX_BANDS


def write_model(model: Model, path: Path) -> None:
    """Write a `model` to `path`, with a line for each key. One of an older version stays so."""
    document = {
        "format": FORMAT,
        "version": _version(model.scene),
        "method": model.method,
        **(class_keys(model.detectors) if model.has_classes else detector_keys(model.detector)),
        "options": model.options,
        "bands": omitting(asdict(model.bands), "widths", "names"),
        "scene": _scene_keys(model.scene),
        "background": asdict(model.detector.background),
    }
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False, default=lambda a: a.tolist())}"
        for key, value in document.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _version(scene: SceneSummary) -> int:
    if scene.anchors:
        return VERSION
    return 1 if scene.quantiles is None else 2


def _scene_keys(scene: SceneSummary) -> Part:
    keys = omitting(asdict(scene), "spectrum", "quantiles", "footprint")
    if not scene.anchors:
        del keys["anchors"], keys["states_units"]
    return keys


def is_model_file(path: Path) -> bool:
    """Return whether `path` is meant as a model, sound or not, rather than as a library."""
    start = peek(path).replace(b"\0", b"")
    is_geojson = b'"Feature' in start or b'"features"' in start
    return FORMAT.encode() in start or (path.suffix.lower() == ".json" and not is_geojson)


def read_model(path: PathLike) -> Model:
    """Read a saved model, and raise `BagsightError` if it is damaged or from a later version.

    Args:
        path: The .json file that `learn_signature`, `train_emil` or `find_targets` wrote.

    Returns:
        The model, which any job takes in place of the file.
    """
    document = _load(Path(path))
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BagsightError(
            f"The model '{path}' has format version {version}, and this Bagsight reads up to "
            f"version {VERSION}. Update the plugin."
        )
    try:
        expect(version in range(1, VERSION + 1), "version")
        return _model(document)
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        cause = cause if cause.startswith("it") else "a part of it has the wrong form"
        raise BagsightError(f"The model '{path}' is damaged: {cause}. Learn it again.") from error


def _load(path: Path) -> Part:
    remedy = "Give the .json file that 'Learn target signature from MI bags' or 'Train eMIL' wrote."
    try:
        document = json.loads(read_bytes(path, MAX_BYTES, remedy))
    except (ValueError, RecursionError) as error:
        raise BagsightError(
            f"'{path}' is not a Bagsight model, or is cut short. {remedy}"
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BagsightError(f"'{path}' is not a Bagsight model. {remedy}")
    return document


def _model(document: Part) -> Model:
    bands, scene = _bands(document["bands"]), document["scene"]
    typical = array(scene, "spectrum", len(bands)) if "spectrum" in scene else None
    summary = SceneSummary(amount(scene, "brightness"), amount(scene, "squared_distance"), typical)
    if document["version"] > 1:
        footprint = array(scene, "footprint", 4) if "footprint" in scene else None
        quantiles = array(scene, "quantiles", len(QUANTILES), len(bands))
        summary = replace(summary, quantiles=quantiles, footprint=footprint)
    if document["version"] > 2:
        anchors = _anchors(scene["anchors"], len(bands))
        summary = replace(summary, anchors=anchors, states_units=bool(scene["states_units"]))
    if "classes" in document:
        detectors = read_classes(document, len(bands))
    else:
        detectors = {TARGET: read_detector(document, len(bands))}
    return Model(str(document["method"]), bands, detectors, summary, dict(document["options"]))


def _anchors(part: Part, bands: int) -> Anchors:
    points = array(part, "points", None, 2)
    expect(part["crs"] is None or isinstance(part["crs"], str), "crs")
    return Anchors(part["crs"], points, array(part, "pixels", len(points), bands))


def _bands(part: Part) -> Bands:
    total, numbers = int(part["total"]), array(part, "numbers", None)
    expect(2 <= len(numbers) <= MAX_BANDS and (numbers % 1 == 0).all(), "numbers")
    expect(numbers.min() >= 1 and numbers.max() <= total < 2**31, "numbers")
    wavelengths = None if part["wavelengths"] is None else array(part, "wavelengths", len(numbers))
    widths = array(part, "widths", len(numbers)) if "widths" in part else None
    expect(wavelengths is None or (wavelengths > 0).all(), "wavelengths")
    expect(widths is None or (widths > 0).all(), "widths")
    names = tuple(map(str, part["names"])) if "names" in part else None
    expect(names is None or len(names) == len(numbers), "names")
    return Bands(total, numbers.astype(np.intp), wavelengths, widths, names)
