"""Checked values from a part of the document. A fault is a ValueError that names the key."""

from typing import Any

import numpy as np

from ...data.arrays import Floats
from ...data.background import Background

Part = dict[str, Any]
LARGEST = 1e100  # whose square is still finite


def array(part: Part, key: str, *shape: int | None) -> Floats:
    """Read finite numbers of the given shape, in which `None` stands for any length."""
    values = np.array(part[key], dtype=float)
    expect(values.ndim == len(shape) and (np.abs(values) < LARGEST).all(), key)
    expect(all(n in (None, m) for n, m in zip(shape, values.shape, strict=True)), key)
    return values


def amount(part: Part, key: str) -> float:
    value = float(array(part, key))
    expect(value >= 0, key)
    return value


def read_background(part: Part, bands: int) -> Background:
    covariance = array(part, "covariance", bands, bands)
    expect(np.linalg.eigvalsh(covariance)[0] > 0, "covariance")
    return Background(array(part, "mean", bands), covariance)


def expect(condition: object, key: str) -> None:
    if not condition:
        raise ValueError(f"its '{key}' is not valid")
