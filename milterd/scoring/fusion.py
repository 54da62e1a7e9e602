"""Joins the members' Bayes factors into one that is calibrated.

Naive Bayes takes every word for fresh evidence, so its factor grows with a message's length. Such
a member is damped by a power of the number of distinct terms before it is weighted.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from milterd.scoring.rows import Floats, Rows


class Fusion(Struct, forbid_unknown_fields=True):
    weights: Sequence[float]
    damping: Sequence[float]
    intercept: float

    def multipliers(self, rows: Rows) -> Floats:
        """What each member's log Bayes factor is multiplied by: a line per member."""
        return np.asarray(self.weights)[:, None] * damped(rows, self.damping)  # type: ignore[no-any-return]


def damped(rows: Rows, damping: Sequence[float]) -> Floats:
    distinct = np.bincount(rows.row, minlength=len(rows)).tolist()
    return np.array([[(size + 1) ** -power for size in distinct] for power in damping])
