"""What the fittings share: gradient descent on a network's weights, and the file for them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...core.solvers.network import Network

AnyNetwork = TypeVar("AnyNetwork", bound=Network)
Parts = Sequence[np.ndarray]  # the hidden weights, the biases, the outputs and the direct weights


def random_start(size: int, units: int, rng: np.random.Generator) -> list[np.ndarray]:
    starts = rng.normal(0, size**-0.5, (size, units)), np.zeros(units), rng.normal(0, 0.1, units)
    return [one.astype(np.float32) for one in (*starts, np.zeros(size))]


def gradient(parts: Parts, inputs: np.ndarray, slope: Callable[[np.ndarray], np.ndarray]) -> Parts:
    """Return a loss's gradient by each part, given its `slope` by the rating of each input."""
    units = np.tanh(inputs @ parts[0] + parts[1])
    by_rating = slope(units @ parts[2] + inputs @ parts[3]).astype(np.float32)
    by_unit = by_rating[:, None] * parts[2] * (1 - units**2)
    return inputs.T @ by_unit, by_unit.sum(axis=0), by_rating @ units, by_rating @ inputs


def descend(
    parts: Parts, slopes: Callable[[], Parts], steps: int, rate: float, decay: float
) -> None:
    """Run Adam on the parts in place, with a rate that falls to zero."""
    means, squares = [0 * one for one in parts], [0 * one for one in parts]
    for step in range(1, steps + 1):
        for part, slope, mean, square in zip(parts, slopes(), means, squares):
            slope += decay * part
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            pace = rate * (1 - step / steps) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            part -= pace * mean / (1 - 0.9**step)


def with_mean_of(network: AnyNetwork, each: Sequence[Parts]) -> AnyNetwork:
    """The mean rating of several networks is that of one with all their units."""
    hidden, biases, outputs, direct = zip(*each)
    return replace(
        network,
        hidden=np.hstack(hidden),
        biases=np.hstack(biases),
        outputs=np.hstack(outputs) / len(each),
        direct=np.mean(direct, axis=0),
    )


def save(network: Network, path: Path) -> None:
    rounded = np.vectorize(lambda value: float(f"{value:.5g}"))
    lines = (
        f'"{key}": {json.dumps(rounded(one).tolist())}' for key, one in asdict(network).items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
