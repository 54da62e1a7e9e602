"""Logistic regression on three vectors of unit length: words, prefixed terms and meaning.

The first two are TF-IDF. Meaning is the sum of the words' own small vectors, in which related
words point the same way, so that a model can weigh a word that it never met in training.
"""

from itertools import pairwise
from math import hypot

import numpy as np
from numpy.typing import NDArray

from milterd.scoring.rows import Evidence, Floats, Member, Rows

Bytes = NDArray[np.int8]

# By count, and by a word's place among the distinct words. Past its end, a table stays level.
_LOG_COUNT = 1 + np.log(np.arange(1001).clip(1))
_LEAD = 100 / (100 + np.arange(10_001))
_ROOT_LEAD = np.sqrt(_LEAD)


class Logistic(Member, tag="logistic"):
    intercept: float
    idf: Floats
    prefixed: Bytes
    """0 for a word and 1 for any other term."""
    weights: Floats
    vectors: Bytes
    """A row for each term; zero where the meaning is unknown."""
    meaning_weights: Floats
    """Each term's vector times the weights of meaning, which splits the score by term."""

    def weigh(self, rows: Rows) -> Evidence:
        values, amounts = tf_idf(rows, self.idf, self.prefixed)
        # Unlike a matrix product, einsum adds in one order whatever the number of threads.
        meanings = (
            np.einsum("i,ij", amounts[start:end], self.vectors.take(rows.column[start:end], axis=0))
            for start, end in pairwise(rows.bounds.tolist())
        )
        norms = np.array([hypot(*meaning.tolist()) or 1 for meaning in meanings])
        terms = amounts * self.meaning_weights.take(rows.column) / norms.take(rows.row)
        terms += values * self.weights.take(rows.column)
        return Evidence(terms, [self.intercept] * len(rows))


def tf_idf(rows: Rows, idf: Floats, prefixed: Bytes) -> tuple[Floats, Floats]:
    """Each entry's value, and how much of its vector goes into the message's meaning.

    A word counts less the later it first appears, since quotes, footers and padding come last.
    """
    block = prefixed.take(rows.column).astype(np.intp)
    place = np.arange(len(block)) - rows.bounds.take(rows.row)
    place[block.nonzero()] = 0
    values: Floats = _LOG_COUNT.take(rows.count, mode="clip") * idf.take(rows.column)
    values *= _ROOT_LEAD.take(place, mode="clip")
    vector = 2 * rows.row + block
    values /= np.sqrt(np.bincount(vector, values * values)).take(vector)
    return values, values * _LEAD.take(place, mode="clip")
