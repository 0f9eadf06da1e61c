"""Where a limit ends a list."""

import numpy as np

from ...data.arrays import Floats
from ...data.options import LIKELY, MAX_DETECTIONS, Limit


def length_within(confidences: Floats, hectares: float, limit: Limit) -> int:
    """Return how many entries a limit allows on so much ground. The confidences descend."""
    if limit.trusts_bags:
        return min(int(np.sum(confidences >= LIKELY)), MAX_DETECTIONS)
    if limit.false_alarms_per_ha is None:
        return limit.top_n or MAX_DETECTIONS
    false = np.cumsum(1 - confidences) - (1 - confidences) / 2  # so that it ends nearest the budget
    return min(int(np.sum(false <= limit.false_alarms_per_ha * hectares)), MAX_DETECTIONS)
