"""Word frequency, or Extended Naive Bayes: each class is a Dirichlet-multinomial over the words."""

from functools import cached_property
from math import lgamma

import numpy as np

from milterd.scoring.rows import Evidence, Floats, Member, Rows

# Few words occur more often than this in one message.
TABULATED = 4


class Frequency(Member, tag="frequency"):
    concentration: Floats
    """Each class's posterior Dirichlet parameters; zero for a term outside the dictionary."""

    def weigh(self, rows: Rows) -> Evidence:
        count = rows.count * self._in_dictionary.take(rows.column)
        terms = self._table.take(rows.column * (TABULATED + 1) + np.minimum(count, TABULATED))
        frequent = (count > TABULATED).nonzero()[0]
        other, relevant = self.concentration.take(rows.column[frequent], axis=1).tolist()
        terms[frequent] = list(map(_log_rising_ratio, relevant, other, count[frequent].tolist()))
        other_total, relevant_total = self._totals
        rest = [_log_rising_ratio(other_total, relevant_total, n) for n in rows.sum(count).tolist()]
        return Evidence(terms, np.array(rest))

    @cached_property
    def _in_dictionary(self) -> Floats:
        return (self.concentration[0] > 0).astype(np.intp)  # type: ignore[no-any-return]

    @cached_property
    def _totals(self) -> list[float]:
        return self.concentration.sum(axis=1).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _table(self) -> Floats:
        """Each term's weight at small counts, since lnΓ(a + x) − lnΓ(a) = Σ ln(a + k), k < x."""
        other, relevant = np.where(self._in_dictionary, self.concentration, 1)[..., None]
        steps = np.log((relevant + np.arange(TABULATED)) / (other + np.arange(TABULATED)))
        return np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))


def _log_rising_ratio(a: float, b: float, x: float) -> float:
    return lgamma(a + x) - lgamma(a) - lgamma(b + x) + lgamma(b)
