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

HALFWAY = 100
"""After this many distinct words, `lead` has fallen to a half."""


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
        by_meaning = amounts * self.meaning_weights.take(rows.column) / norms.take(rows.row)
        return Evidence(values * self.weights.take(rows.column) + by_meaning, self.intercept)


def tf_idf(rows: Rows, idf: Floats, prefixed: Bytes) -> tuple[Floats, Floats]:
    """Each entry's value, and how much of its vector goes into the message's meaning.

    A word counts less the later it first appears, since quotes, footers and padding come last.
    """
    block = prefixed.take(rows.column)
    place = np.arange(len(block)) - rows.bounds.take(rows.row)
    lead = HALFWAY / (HALFWAY + np.where(block, 0, place))
    values = (1 + np.log(rows.count)) * idf.take(rows.column) * np.sqrt(lead)
    vector = 2 * rows.row + block
    values /= np.sqrt(np.bincount(vector, values * values)).take(vector)
    return values, values * lead
