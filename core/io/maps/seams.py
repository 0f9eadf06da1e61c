"""The scores along the edges of windows, where a pixel's neighbours lie in another window.

Each window hands on the features of its rim, and its seams are scored once its neighbours have
come. To read each window with its margin would be simpler, but would unpack nine tiles for one, or
else send every tile through the cache, which a Dask worker does not share.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from ...data.arrays import Floats
from ...data.scorer import Scorer
from ...progress import check_cancelled
from ..raster.layout import padded, within

SEAM_COLUMNS = 1024  # of a seam that are scored at once

Piece = tuple[Window, Floats]  # features or scores, of shape (rows, columns, count)


def score_window(scorer: Scorer, window: Window, features: Floats, count: int) -> list[Floats]:
    """Return a window's `count` scores, which are right but for its seams, and then its rim."""
    shape = window.height, window.width, count
    if min(window.height, window.width) <= 2 * scorer.margin or _is_blank(features):
        scores = np.full(shape, np.nan, np.float32)
    else:
        scores = scorer.image(features).astype(np.float32, copy=False)
    rim = [features[within(strip, window)].copy() for strip in _frame(window, 2 * scorer.margin)]
    return [scores, *rim]


def with_seams(
    scorer: Scorer, windows: list[Window], results: Iterable[Sequence[Floats]]
) -> Iterator[Piece]:
    """Yield each window's finished scores, given what `score_window` made of each."""
    margin = scorer.margin
    waiting: deque[Piece] = deque()
    rims: list[Piece] = []
    for window, (scores, *rim), unread in zip(windows, results, _first_unread_rows(windows)):
        if not margin:
            yield window, scores
            continue
        rims += zip(_frame(window, 2 * margin), rim)
        waiting.append((window, np.array(scores)))  # what a cluster sends may be read-only
        while waiting and _bottom(waiting[0][0]) + margin <= unread:
            ready, scores = waiting.popleft()
            _mend(scorer, ready, scores, rims)
            yield ready, scores
        needed = min([unread, *(one.row_off for one, _ in waiting)]) - margin
        rims = [(strip, features) for strip, features in rims if _bottom(strip) > needed]


def _first_unread_rows(windows: list[Window]) -> Floats:
    """Return for each window the topmost row of any that comes after it."""
    tops = np.array([*(window.row_off for window in windows[1:]), np.inf])
    return np.minimum.accumulate(tops[::-1])[::-1]


def _mend(scorer: Scorer, window: Window, scores: Floats, rims: list[Piece]) -> None:
    near = [piece for piece in rims if _overlap(piece[0], padded(window, scorer.margin))]
    for strip in _frame(window, scorer.margin):
        for seam in _cuts(strip):
            check_cancelled()
            around = padded(seam, scorer.margin)
            features = joined(near, around)
            if _is_blank(features):
                scores[within(seam, window)] = np.nan
            else:
                scores[within(seam, window)] = scorer.image(features)[within(seam, around)]


def joined(pieces: list[Piece], window: Window) -> Floats:
    """Return what some pieces hold of a window, with NaN elsewhere."""
    image = np.full((window.height, window.width, pieces[0][1].shape[-1]), np.nan, np.float32)
    for place, features in pieces:
        if shared := _overlap(place, window):
            image[within(shared, window)] = features[within(shared, place)]
    return image


def _is_blank(features: Floats) -> bool:
    return bool(np.isnan(features[0, 0, 0]) and np.isnan(features[..., 0]).all())


def _overlap(one: Window, other: Window) -> Window | None:
    """Do what rasterio's `intersection` does, which is too slow for thousands of strips."""
    left, top = max(one.col_off, other.col_off), max(one.row_off, other.row_off)
    right = min(one.col_off + one.width, other.col_off + other.width)
    bottom = min(_bottom(one), _bottom(other))
    return Window(left, top, right - left, bottom - top) if left < right and top < bottom else None


def _frame(window: Window, thickness: int) -> list[Window]:
    """Cut the pixels near a window's edges into strips."""
    left, top, width, height = window.flatten()
    if not thickness:
        return []
    if min(width, height) <= 2 * thickness:
        return [window]
    between = height - 2 * thickness
    return [
        Window(left, top, width, thickness),
        Window(left, top + height - thickness, width, thickness),
        Window(left, top + thickness, thickness, between),
        Window(left + width - thickness, top + thickness, thickness, between),
    ]


def _cuts(strip: Window) -> Iterator[Window]:
    left, top, width, height = strip.flatten()
    for first in range(0, width, SEAM_COLUMNS):
        yield Window(left + first, top, min(SEAM_COLUMNS, width - first), height)


def _bottom(window: Window) -> int:
    return int(window.row_off + window.height)
