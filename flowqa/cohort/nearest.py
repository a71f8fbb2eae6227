"""Each event's nearest among other events."""

import numpy as np
from scipy.spatial import KDTree

from flowqa.cohort.selection import Floats
from flowqa.cohort.validation import Ints

_MOST_TREE_CHANNELS = 20
"""With more, a k-d tree visits most of its leaves, and comparing every pair is quicker."""
_BLOCK = 64


def nearest(reference: Floats, values: Floats) -> Ints:
    """For each row of `values`, the row of `reference` at the least Euclidean distance."""
    if reference.shape[1] <= _MOST_TREE_CHANNELS:
        return KDTree(reference, leafsize=48, balanced_tree=False).query(values)[1]
    # The nearest has the largest 2 x.y - y.y, which is one matrix product for a block of events.
    origin = reference.mean(axis=0)
    centred = reference - origin
    right = np.vstack([2 * centred.T, -(centred**2).sum(axis=1)], dtype=np.float32)
    left = np.hstack([values - origin, np.ones((len(values), 1))], dtype=np.float32)
    blocks = (left[start : start + _BLOCK] @ right for start in range(0, len(left), _BLOCK))
    return np.concatenate([block.argmax(axis=1) for block in blocks])
