"""Length: each class's word count is Pareto from 1, with a Gamma posterior on the exponent."""

from math import log

import numpy as np

from milterd.scoring.rows import Evidence, Member, Rows


class Length(Member, tag="length"):
    shape: tuple[float, float]
    rate: tuple[float, float]

    def weigh(self, rows: Rows) -> Evidence:
        lengths = [max(length, 1) for length in rows.length.tolist()]
        rest = [self.log_density(x, 1) - self.log_density(x, 0) for x in lengths]
        return Evidence(np.zeros(len(rows.column)), rest)

    def log_density(self, length: float, label: int) -> float:
        a, b = self.shape[label], self.rate[label]
        return log(a) + a * log(b) - log(length) - (a + 1) * log(b + log(length))
