"""Where a list ends. All the confidences here come from the highest down."""

import numpy as np

from ...data.arrays import Floats
from ...data.options import Limit


def length_within(confidences: Floats, hectares: float, limit: Limit) -> int:
    """Return how many entries a limit allows on so much ground, if it is one on their number."""
    if limit.false_alarms_per_ha is None:
        return limit.top_n or len(confidences)
    false = np.cumsum(1 - confidences) - (1 - confidences) / 2  # so that it ends nearest the budget
    return int(np.count_nonzero(false <= limit.false_alarms_per_ha * hectares))
