"""Checked reading of the values in a model file. Each fault is a `ValueError` naming its key."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import Floats
from .background import Background

Part = dict[str, Any]
LARGEST = 1e100  # whose square is still finite


def array(part: Part, key: str, *shape: int | None) -> Floats:
    """Read finite numbers of a shape, in which `None` is any length."""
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


def optional_array(part: Part, key: str, *shape: int | None) -> Floats | None:
    return array(part, key, *shape) if key in part else None


def amount(part: Part, key: str) -> float:
    """Read one number that is not negative."""
    value = float(array(part, key))
    expect(value >= 0, key)
    return value


def read_background(part: Part, bands: int) -> Background:
    covariance = array(part, "covariance", bands, bands)
    expect(np.linalg.eigvalsh(covariance)[0] > 0, "covariance")
    return Background(array(part, "mean", bands), covariance)


def expect(condition: object, key: str) -> None:
    """Blame a key for the damage, unless a condition holds."""
    if not condition:
        raise ValueError(f"its '{key}' is not valid")


def without_empty(part: Part, *keys: str) -> Part:
    """Leave out those of some optional keys that hold `None`."""
    return {name: value for name, value in part.items() if name not in keys or value is not None}
