"""Tasks on objects of many pixels, such as roofs, cars and crowns, painted onto real scenes.

The real scenes have few such objects, and in few kinds. These vary in size, shape, colour and
number, may touch, and come with decoys that share their colour or their size.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy import ndimage

from ...core.data.arrays import Flags, Floats, Indices, unit_length
from .draws import Random, Task, shared_tool

SIDES = 160, 420  # of the part of a scene that is painted on
MOST_COVER, MOST_TARGETS = 0.15, 1200  # of a scene


@dataclass(frozen=True)
class Kind:
    """What the objects of one kind have in common.

    Args:
        shape: "round", "box" or "star".
        radius, aspect: That of a disc of the usual area, and the length over the width.
        ground, step: The scene's usual value in each band, and how far their colour is from it.
        variety, texture: Rows of which a random mix is added to each object, and to each pixel.
        brightness_spread: The deviation of the logarithm of the step's length.
        size_spread: The deviation of the logarithm of the radius.
        shadow: How far down and across the shadow falls, in radii.
    """

    shape: str
    radius: float
    aspect: float
    ground: Floats
    step: Floats
    variety: Floats
    brightness_spread: float
    texture: Floats
    size_spread: float
    shadow: Floats


def with_few_bands(cube: Floats, rng: Random) -> Floats:
    """Average a cube's bands down to those of a camera, most of the time."""
    bands = min(int(rng.choice([3, 3, 4, 11, 60])), len(cube))
    return np.array([some.mean(axis=0) for some in np.array_split(cube, bands)])


def plain_grounds(rng: Random) -> tuple[Floats, Floats]:
    """Return two scenes of the same even ground, such as water, soil or a lawn."""
    bands, side = int(rng.choice([3, 4, 8, 20, 50])), int(between(rng, 50, 400))
    tints = np.cumsum(rng.normal(size=(bands, 3)), axis=0) / np.sqrt(bands)
    width, noise = between(rng, 0.3, 6), between(rng, 0.05, 1)
    fields = ndimage.gaussian_filter(rng.normal(size=(2, 3, side, side)), (0, 0, width, width))
    here, there = np.einsum("bk,skyx->sbyx", tints, fields / fields.std())
    return rng.normal(50 + here, noise), rng.normal(50 + there, noise)


def any_window(shape: tuple[int, ...], rng: Random) -> tuple[slice, slice]:
    """Return the rows and the columns of a random part of a scene."""
    sides = np.minimum(rng.integers(*SIDES, 2), shape)
    top, left = np.array(rng.integers(0, np.subtract(shape, sides) + 1)).tolist()
    return slice(top, top + sides[0]), slice(left, left + sides[1])


def any_kind(cube: Floats, rng: Random, radius: float | None = None, strongest: float = 15) -> Kind:
    """Draw a kind of object that differs somewhat from a scene's ground."""
    pixels = cube[:, ~np.isnan(cube).any(axis=0)].T.astype(float)
    root = np.linalg.cholesky(np.cov(pixels.T) + 1e-6 * np.diag(pixels.var(axis=0))).T
    strength = between(rng, strongest / 6, strongest) * (len(root) / 3) ** 0.25
    shape = str(rng.choice(["round", "box", "box", "star"]))
    is_made_alike = rng.random() < 0.25
    variety = between(rng, 0.01, 0.08) if is_made_alike else between(rng, 0.05, 0.6)
    return Kind(
        shape,
        radius or between(rng, 0.6, min(cube.shape[1:]) / 24),
        rng.uniform(1, 3 if shape == "box" else 1.4),
        np.median(pixels, axis=0),
        strength * unit_length(rng.normal(size=len(root))) @ root,
        root * strength * variety / np.sqrt(len(root)),
        variety,
        root * between(rng, 0.15, 1.5),
        0.02 if is_made_alike else rng.uniform(0.05, 0.35),
        rng.normal(0, 0.35, 2) if rng.random() < 0.5 else np.zeros(2),
    )


def painted(scene: str, cube: Floats, kind: Kind, rng: Random, has_targets: bool = True) -> Task:
    """Paint targets and decoys on a copy of a cube, and label a few of the targets roughly."""
    cube, valid = cube.copy(), ~np.isnan(cube).any(axis=0)
    most = max(MOST_COVER * valid.sum() / (np.pi * kind.radius**2), 8)
    most = min(most, MOST_TARGETS, valid.sum() / 80)
    count = int(between(rng, most / 3 if rng.random() < 0.2 else 4, most))
    for decoy in _decoys(kind, cube, rng):
        room = MOST_COVER / 3 * valid.sum() / (np.pi * decoy.radius**2)
        for _ in range(int(min(between(rng, 0.2, 2) * count, room))):
            _paint(cube, decoy, rng.uniform(0, valid.shape), rng)
    if rng.random() < 0.2:
        _paint_cloud(cube, kind, rng)
    if not has_targets:
        return Task(scene, "painted", "painted", cube, [], [], valid * 1, np.zeros_like(valid))

    objects, free = np.zeros(valid.shape, np.intp), valid.copy()
    in_rows, place = rng.random() < 0.35, np.zeros(2)
    stride = (rng.uniform(1.6, 3) * kind.radius + 0.5) * unit_length(rng.uniform(size=2))
    for number in range(1, count + 1):
        place = place + stride
        if not (in_rows and rng.random() < 0.75 and _is_free(free, place)):
            place = rng.uniform(0, valid.shape)
        if _is_free(free, place):
            window, cover = _paint(cube, kind, place, rng)
            objects[window][cover > 0.5 * cover.max()] = number
            free[window] &= ndimage.distance_transform_edt(objects[window] != number) > (
                0.5 * kind.radius
            )
    return labelled(scene, "painted", cube, objects, ~valid, rng)


def _decoys(kind: Kind, cube: Floats, rng: Random) -> list[Kind]:
    other = any_kind(cube, rng, kind.radius)
    every = [
        replace(kind, radius=kind.radius * rng.uniform(3, 6), shape="round"),
        replace(kind, radius=kind.radius * rng.uniform(2, 3), shape="box", aspect=25),
        other,
        replace(kind, step=kind.step * rng.uniform(0.4, 0.8) + other.step * rng.uniform(0, 0.6)),
    ]
    if kind.radius > 3:
        every.append(replace(kind, radius=kind.radius * rng.uniform(0.2, 0.35)))
    return [one for one in every if rng.random() < 0.25]


def _paint_cloud(cube: Floats, kind: Kind, rng: Random) -> None:
    """Cover a part of the scene with rough ground of the target's colour, like a cloud."""
    shape = cube.shape[1:]
    broad = ndimage.gaussian_filter(rng.normal(size=shape), min(shape) / 8)
    cover = np.clip((broad - np.quantile(broad, rng.uniform(0.8, 0.97))) / broad.std() * 4, 0, 1)
    billows = ndimage.gaussian_filter(rng.normal(size=shape), between(rng, 0.7, 4))
    strength = rng.uniform(0.2, 1.5) + rng.uniform(0.2, 0.8) * billows / billows.std()
    cube += cover * strength * kind.step[:, None, None]


def _paint(
    cube: Floats, kind: Kind, place: Floats, rng: Random
) -> tuple[tuple[slice, slice], Floats]:
    """Paint one object, and return the window round it and its share of each pixel there."""
    radius = kind.radius * np.exp(rng.normal(0, kind.size_spread))
    reach = int(2.2 * radius * kind.aspect**0.5) + 3
    rows, columns = (
        slice(max(int(middle) - reach, 0), min(int(middle) + reach + 1, size))
        for middle, size in zip(place, cube.shape[1:])
    )
    down, across = np.mgrid[rows, columns] + 0.5 - place[:, None, None]
    turned = (across + 1j * down) * np.exp(2j * np.pi * rng.random()) / radius
    along, beside = turned.real / kind.aspect**0.5, turned.imag * kind.aspect**0.5
    if kind.shape == "box":
        distance = np.maximum(np.abs(along), np.abs(beside)) / 0.886
    else:
        lobes = 0.7 if kind.shape == "star" else 0.1
        distance = np.hypot(along, beside) / (1 + lobes * np.cos(5 * np.angle(turned)))
    cover = ndimage.gaussian_filter((distance <= max(1, distance.min())).astype(float), 0.6)

    part = cube[:, rows, columns]
    if kind.shadow.any():
        shade = 0.7 * ndimage.shift(cover, kind.shadow * radius, order=1)
        part += shade * (np.nanmin(cube[:, ::8, ::8], axis=(1, 2))[:, None, None] - part)
    grain = 2.5 * ndimage.gaussian_filter(rng.normal(size=(*cover.shape, len(cube))), (0.7, 0.7, 0))
    colour = kind.ground + kind.step * np.exp(rng.normal(0, kind.brightness_spread / 2))
    colours = colour + rng.normal(size=len(cube)) @ kind.variety + grain @ kind.texture
    part += cover * (np.moveaxis(colours, -1, 0) - part)
    return (rows, columns), cover


def labelled(
    scene: str, family: str, cube: Floats, objects: Indices, unscored: Flags, rng: Random
) -> Task:
    """Draw rings as the shared generator does, or else discs round points that are well off."""
    valid = ~np.isnan(cube).any(axis=0)
    objects = np.unique(objects * valid, return_inverse=True)[1].reshape(valid.shape)
    drawn = shared_tool("draw_tasks")["small_targets"](rng, "", "", objects, valid, unscored)
    positive = drawn.positives
    if rng.random() < 0.3:
        radius = np.sqrt(np.median(np.bincount(objects.ravel())[1:]) / np.pi)
        error = rng.uniform(1, 3) * (radius + 1)
        middles = shapely.get_coordinates(shapely.centroid(positive))
        misses = unit_length(rng.normal(size=middles.shape)) * rng.uniform(0, 0.7 * error)
        positive = list(shapely.buffer(shapely.points(middles + misses), error))
    truth = np.where(objects > 0, objects + 1, drawn.background)
    task = Task(scene, family, family, cube, positive, [], truth, np.zeros_like(valid))
    return task.relabelled(family, positive, drawn.negatives)


def _is_free(free: Flags, place: Floats) -> bool:
    return bool((place < free.shape).all() and free[int(place[0]), int(place[1])])


def between(rng: Random, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
