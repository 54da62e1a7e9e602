"""Word occurrence: in each class, each word is present or absent independently of the others."""

from functools import cached_property

import numpy as np

from milterd.scoring.rows import Evidence, Floats, Member, Rows


class Occurrence(Member, tag="occurrence"):
    chance: Floats
    """That a message of each class holds the term. Equal chances leave a term out."""

    def weigh(self, rows: Rows) -> Evidence:
        return Evidence(self._if_present.take(rows.column), [self._if_all_absent] * len(rows))

    @cached_property
    def _if_present(self) -> Floats:
        log_odds: Floats = np.log(self.chance) - np.log1p(-self.chance)
        return np.diff(log_odds, axis=0).ravel()

    @cached_property
    def _if_all_absent(self) -> float:
        return float(np.diff(np.log1p(-self.chance), axis=0).sum())
