"""What a random sample of the unread mail says about recall.

The sample is drawn without replacement, so its hits are hypergeometric. Inverting that test gives
an interval that covers the truth at least as often as it says, at any size and any rate.
"""

from bisect import bisect_left
from math import ceil
from typing import NamedTuple

from scipy.stats import hypergeom


class Interval(NamedTuple):
    low: float
    point: float
    high: float


class Estimate(NamedTuple):
    missed: Interval
    """The number of relevant messages among the unread."""
    elusion: Interval
    recall: Interval


def estimate(
    found: int, unread: int, size: int, hits: int, unresolved: int = 0, confidence: float = 0.95
) -> Estimate:
    """Unresolved messages count as hits, except for the best case. `found` must be positive."""
    tail, worst = (1 - confidence) / 2, hits + unresolved
    counts = range(unread + 1)
    fewest = bisect_left(counts, True, key=lambda m: hypergeom.sf(hits - 1, unread, m, size) > tail)
    most = bisect_left(counts, True, key=lambda m: hypergeom.cdf(worst, unread, m, size) <= tail)
    missed = Interval(fewest, worst * unread / size, most - 1)
    return Estimate(
        missed,
        elusion=Interval(*(count / unread for count in missed)),
        recall=Interval(*(found / (found + count) for count in reversed(missed))),
    )


def sample_size(
    found: int, unread: int, recall: float, margin: float, confidence: float = 0.95
) -> int:
    """A sample whose interval is at most twice `margin` wide, should it show this recall."""
    missed = min(unread, found * (1 - recall) / recall)

    # Whole hits are searched, since between two of them the width rises and falls with the size.
    def size_for(hits: int) -> int:
        return min(unread, ceil(hits * unread / missed))

    def is_enough(hits: int) -> bool:
        low, _, high = estimate(found, unread, size_for(hits), hits, 0, confidence).recall
        return high - low <= 2 * margin

    return size_for(1 + bisect_left(range(1, int(missed) + 1), True, key=is_enough))
