"""The model file: one self-contained JSON document, described in docs/files.md."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..data.arrays import Floats
from ..data.background import Background
from ..data.bands import Bands
from ..data.model import Model, SceneSummary
from ..data.options import EFUMI_E_STEPS
from ..data.signature import Ending, Fit, Mixture, Presence, Signature
from ..errors import BagsightError
from .output import PathLike

FORMAT = "bagsight-model"
VERSION = 1
MAX_BYTES = 256 * 2**20


def write_model(model: Model, path: Path) -> None:
    fit = model.fit
    document = {
        "format": FORMAT,
        "version": VERSION,
        "method": model.method,
        "detector": model.detector,
        "options": model.options,
        "fit": {
            "converged": fit.converged,
            "ending": fit.ending,
            "settings": fit.settings,
            "history": fit.history,
        },
        "bands": asdict(model.bands),
        "signature": asdict(fit.signature),
        "mixture": fit.mixture and asdict(fit.mixture),
        "scene": asdict(model.scene),
        "background": asdict(model.background),
    }
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False, default=lambda a: a.tolist())}"
        for key, value in document.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_model(path: PathLike) -> Model:
    document = _load(Path(path))
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BagsightError(
            f"The model '{path}' has format version {version}, and this Bagsight reads up to "
            f"version {VERSION}. Update the plugin."
        )
    try:
        _expect(version == VERSION, "version")
        return _model(document)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise BagsightError(f"The model '{path}' is damaged: {cause}. Learn it again.") from error


def _load(path: Path) -> dict[str, Any]:
    remedy = "Give the .json file that 'Learn target signature from MI bags' wrote."
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BagsightError(f"'{path}' is too large for a Bagsight model. {remedy}")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise BagsightError(f"Cannot read the model '{path}': {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise BagsightError(
            f"'{path}' is not a Bagsight model, or is cut short. {remedy}"
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BagsightError(f"'{path}' is not a Bagsight model. {remedy}")
    return document


def _model(document: dict[str, Any]) -> Model:
    bands = _bands(document["bands"])
    scene = document["scene"]
    return Model(
        method=str(document["method"]),
        detector=str(document["detector"]),
        bands=bands,
        background=_background(document["background"], len(bands)),
        fit=_fit(document, len(bands)),
        scene=SceneSummary(_amount(scene, "brightness"), _amount(scene, "squared_distance")),
        options=dict(document["options"]),
    )


def _bands(part: dict[str, Any]) -> Bands:
    total, numbers = int(part["total"]), _array(part, "numbers", None)
    _expect(len(numbers) >= 2 and (numbers % 1 == 0).all(), "numbers")
    _expect(numbers.min() >= 1 and numbers.max() <= total < 2**31, "numbers")
    wavelengths = None if part["wavelengths"] is None else _array(part, "wavelengths", len(numbers))
    return Bands(total, numbers.astype(np.intp), wavelengths)


def _background(part: dict[str, Any], bands: int) -> Background:
    covariance = _array(part, "covariance", bands, bands)
    _expect(np.linalg.eigvalsh(covariance)[0] > 0, "covariance")
    return Background(_array(part, "mean", bands), covariance)


def _fit(document: dict[str, Any], bands: int) -> Fit:
    signature, mixture, record = document["signature"], document["mixture"], document["fit"]
    _expect(signature["kind"] in ("spectrum", "direction"), "kind")
    _expect(record["ending"] in get_args(Ending), "ending")
    return Fit(
        Signature(_array(signature, "values", bands), signature["kind"]),
        None if mixture is None else _mixture(mixture, bands),
        dict(record["settings"]),
        tuple(_array(record, "history", None).tolist()),
        record["ending"],
    )


def _mixture(part: dict[str, Any], bands: int) -> Mixture:
    rule = part["presence"]
    _expect(rule["rule"] in EFUMI_E_STEPS, "rule")
    presence = Presence(rule["rule"], _amount(rule, "beta"), _amount(rule, "slack_penalty"))
    return Mixture(_array(part, "endmembers", None, bands), presence, bool(part["unit_norm"]))


def _array(part: dict[str, Any], key: str, *shape: int | None) -> Floats:
    """Read finite numbers of the given shape, in which `None` stands for any length."""
    values = np.array(part[key], dtype=float)
    _expect(values.ndim == len(shape) and np.isfinite(values).all(), key)
    _expect(all(n in (None, m) for n, m in zip(shape, values.shape, strict=True)), key)
    return values


def _amount(part: dict[str, Any], key: str) -> float:
    value = float(_array(part, key))
    _expect(value >= 0, key)
    return value


def _expect(condition: object, key: str) -> None:
    if not condition:
        raise ValueError(f"its '{key}' is not valid")
