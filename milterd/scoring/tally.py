"""Counts the columns in each of many texts, and keeps them in order of first appearance."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from milterd.scoring.rows import Integers

_LOW_HALF = (1 << 32) - 1
_NONE = (np.zeros(0, np.intp),) * 3


class Entries(NamedTuple):
    text: Integers
    """Never falls from one entry to the next."""
    column: Integers
    times: Integers


def tally(parts: Iterable[Entries]) -> Entries:
    """Leaves one entry for each text and column, in the place of the first."""
    settled: list[Entries] = []
    waiting: list[Entries] = []
    for part in parts:
        if not len(part.text):
            continue
        if waiting and part.text[0] != waiting[-1].text[-1]:
            settled.append(_merged(waiting))
            waiting = []
        waiting.append(part)
        # Merging a long text as it doubles keeps its memory small and its time linear.
        if sum(len(each.text) for each in waiting) > 2 * len(waiting[0].text):
            waiting = [_merged(waiting)]
    return _joined([*settled, _merged(waiting)])


def _joined(parts: list[Entries]) -> Entries:
    if len(parts) == 1:
        return parts[0]
    return Entries(*map(np.concatenate, zip(_NONE, *parts, strict=True)))


def _merged(parts: list[Entries]) -> Entries:
    text, column, times = _joined(parts)
    # Sorting numbers that carry their place is several times faster than a stable `argsort`.
    order = column << 32 | np.arange(len(column))
    order.sort()
    place = order & _LOW_HALF
    pair = order - place + text.take(place)
    is_first = np.ones(len(pair), bool)
    is_first[1:] = pair[1:] != pair[:-1]
    (firsts,) = is_first.nonzero()
    totals = np.zeros(len(pair), np.intp)
    totals[place.take(firsts)] = np.add.reduceat(times.take(place), firsts)
    (kept,) = (totals > 0).nonzero()
    return Entries(text.take(kept), column.take(kept), totals.take(kept))
