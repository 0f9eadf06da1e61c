"""The work of looking up bags grows no faster than their number."""

from dataclasses import replace

import numpy as np
from bagsight.core.data.bags import FALSE_ALARM, NEGATIVE, NONE, Bags


def test_naming_every_bag_reads_each_name_once():
    reads = []

    class Names(tuple):
        def __getitem__(self, at):
            reads.append(at)
            return super().__getitem__(at)

    bags = Bags.of([np.ones((1, 2))] * 300, np.ones((1, 2)))
    bags = replace(bags, feature_names=Names(range(300)))
    assert [bags.names[at] for at in range(300)] == [*range(300)]
    assert len(reads) == 300


def test_each_rejected_detection_keeps_its_own_pixels():
    alarms = [np.full((size, 2), size) for size in (3, 1, 2)]
    groups = [(pixels, FALSE_ALARM, feature) for feature, pixels in enumerate(alarms, 1)]
    bags = Bags.in_line([(np.zeros((2, 2)), 0, 0), (np.zeros((2, 2)), NEGATIVE, NONE), *groups])
    assert [one.tolist() for one in bags.rejected] == [one.tolist() for one in alarms]
