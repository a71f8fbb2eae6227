import numpy as np
import pytest

from flowqa.agreement.sums import sum_values
from flowqa.agreement.votes import partition
from flowqa.core import bits


@pytest.mark.parametrize("events", [0, 1, 13, 2**14, 40_003])
def test_each_pattern_has_the_sums_of_its_events(events):
    random = np.random.default_rng(events)
    values = random.random((3, events))
    panels = []
    for share in (0, 0.004, 0.3, 0.9, 1):
        truth = random.random(events) < share
        panels.append(truth ^ (random.random((4, events)) < 0.02 * (0 < share < 1)))
    splits = [partition([bits.pack(call) for call in calls], events) for calls in panels]
    found = sum_values(splits, events, 3, lambda rows: values[:, rows])
    for calls, split, sums in zip(panels, splits, found, strict=True):
        expected = [
            values[:, (row == calls.T).all(axis=1)].sum(axis=1) for row in split.votes.inside
        ]
        np.testing.assert_allclose(sums, expected, atol=1e-8)
