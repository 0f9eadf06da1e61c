"""What is said of a list: the answer in a client's words, and any warning."""

from __future__ import annotations

from .. import log
from ..data.estimate import Estimate
from ..data.options import MAX_DETECTIONS, Limit
from ..data.sources import CLASS
from ..io.maps.detections import Detections
from ..io.maps.score_map import M2_PER_HA

POOR_PRECISION, POOR_RECALL = 0.47, 0.15  # see docs/benchmarks.md
STANDS_OUT = (
    "Nothing says what a target looks like, so the confidence only means that a place stands out "
    "from its background."
)


def answer(detections: Detections) -> str:
    """Sum a list up."""
    estimate = detections.estimate
    if detections.is_cover:
        hectares = detections.listed["area_m2"].sum() / M2_PER_HA
        return (
            f"{len(detections.listed):,} of its best patches, {log.figure(hectares, 3)} ha in all"
        )
    if not detections.has_exemplars:
        verb = "stands" if estimate.likely == 1 else "stand"
        return f"{estimate.likely:,} of {estimate.listed:,} listed {verb} out"
    known = len(detections.listed) - estimate.listed - estimate.confirmed
    possible = estimate.listed - estimate.likely
    return worded(estimate.confirmed, known, estimate.likely, possible, estimate.missed)


def worded(confirmed: int, known: int, likely: int, possible: int, missed: float) -> str:
    """Say "8 confirmed, 3 more likely, about 1 missed". The `known` entries lie in bags."""
    parts = []
    if confirmed:
        parts.append(f"{confirmed:,} confirmed")
    if known:
        parts.append(f"{known:,} at your labels")
    if likely or not confirmed:
        parts.append(f"{likely:,} {'more likely' if parts else 'likely'}")
    if possible:
        parts.append(f"{possible:,} possible")
    parts.append(f"about {round(missed):,} missed" if round(missed) else "probably none missed")
    return ", ".join(parts)


def explanation(detections: Detections) -> str:
    """Say how sure the answer is."""
    estimate, count = detections.estimate, detections.estimate.count
    if detections.is_cover:
        return "The target is spread like land cover, so it cannot be counted."
    if not detections.has_exemplars:
        return STANDS_OUT
    text = (
        f"Targets outside the bags: about {round(count.expected):,}, with a 95% interval of "
        f"{count.low:,} to {count.high:,}."
    )
    if not estimate.listed:
        return text
    return (
        f"{text} About {estimate.precision:.0%} of the new entries should be right, and they "
        f"should hold about {estimate.recall:.0%} of those targets."
    )


def is_poor(detections: Detections) -> bool:
    """Whether the default list is not to be relied on, whatever the limit of this one is."""
    usual = detections.usual
    if not detections.has_exemplars:
        return not usual.likely
    if not usual.listed:  # which is no fault once a review has confirmed the targets
        return detections.is_cover or not usual.confirmed
    return detections.is_cover or usual.precision < POOR_PRECISION or usual.recall < POOR_RECALL


def log_summary(detections: Detections, limit: Limit) -> None:
    listed = detections.listed
    area = f"{log.figure(detections.hectares)} ha"
    log.info(f"Detections on these {area}: {len(listed):,}. {answer(detections).capitalize()}.")
    if CLASS in listed and len(listed):
        counts = listed[CLASS].value_counts().sort_index()
        each = (f"{log.shortened(name)} ({n})" for name, n in counts.items())
        log.info(f"By class: {log.list_some(each)}.")
    if len(listed) >= MAX_DETECTIONS and not limit.top_n:
        log.warn(f"A list holds {MAX_DETECTIONS:,} entries at most. Map the raster in parts.")
    if limit.top_n and len(listed) < limit.top_n:
        log.warn(f"The map has only {len(listed)} separate objects above its median.")

    if detections.is_cover:
        say = log.info if limit.top_n or limit.threshold is not None else log.warn
        say(
            "The target looks like land cover, and a list of places shows only its best patches. "
            "For its whole extent and hectares, use 'Map classes from rough labels'."
        )
        return
    if not detections.has_exemplars:
        log.assume(
            f"{STANDS_OUT} To get the probability of a target, give training bags, or make the map "
            "with a newly learned model and its own detector."
        )
    else:
        log.info(explanation(detections))
    if listed.empty and limit != Limit():
        log.warn("There is no detection within the limit.")
    elif is_poor(detections):
        log.warn(_doubt(detections.usual, detections.has_exemplars))


def _doubt(usual: Estimate, has_exemplars: bool) -> str:
    if not has_exemplars:
        return "No detection stands clear of the background. The target may be absent or faint."
    if not usual.listed:
        return (
            "No new detection is likely to be a target. It may be absent, or too faint or too like "
            "other things to find. To see the best places anyway, give a number of detections."
        )
    return (
        f"Do not rely on this list unchecked: about {usual.precision:.0%} of its likeliest new "
        f"entries should be right, and they hold about {usual.recall:.0%} of the targets. Review "
        "ten of them to learn from, or add labels and draw them tighter. If the target is "
        "land cover, use 'Map classes from rough labels'."
    )
