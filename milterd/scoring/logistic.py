"""Logistic regression on TF-IDF vectors, in which words and header terms are scaled apart."""

from functools import cached_property

import numpy as np

from milterd.scoring.rows import Evidence, Floats, Integers, Member, Rows

BLOCKS = 2


class Logistic(Member, tag="logistic"):
    weights: Floats
    intercept: float
    idf: Floats
    block: Floats
    """Terms with the same number here form one vector of unit length."""

    def weigh(self, rows: Rows) -> Evidence:
        values = tf_idf(rows, self.idf, self._block)
        return Evidence(values * self.weights.take(rows.column), self.intercept)

    @cached_property
    def _block(self) -> Integers:
        return self.block.astype(np.intp)


def tf_idf(rows: Rows, idf: Floats, block: Integers) -> Floats:
    values: Floats = (1 + np.log(rows.count)) * idf.take(rows.column)
    vector = rows.row * BLOCKS + block.take(rows.column)
    return values / np.sqrt(np.bincount(vector, values * values)).take(vector)
