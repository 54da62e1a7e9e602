"""What every member of a model reads, and what it answers."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


class Rows(Struct):
    """Messages as a sparse table: one entry for each known term of each message, in row order."""

    row: Integers
    column: Integers
    count: Integers
    length: Integers
    """Words in each message, known or not."""

    def __len__(self) -> int:
        return len(self.length)

    def sum(self, entries: Floats) -> Floats:
        """Adds strictly in order, so that no bit of a result depends on the rest of the batch."""
        return np.bincount(self.row, entries, len(self.length))  # type: ignore[return-value]


class Evidence(NamedTuple):
    """A natural log Bayes factor, split by where it comes from."""

    terms: Floats
    """What each entry of the rows adds."""
    rest: Floats | float
    """What each message adds beyond its terms."""


class Member(Struct, tag_field="kind", dict=True, forbid_unknown_fields=True):
    """A few named arrays and one formula.

    The last axis of an array runs over the model's terms. Wherever there is a pair, other mail
    comes first and relevant mail second.
    """

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def weigh(self, rows: Rows) -> Evidence:
        raise NotImplementedError

    def log_bayes_factors(self, rows: Rows) -> Floats:
        terms, rest = self.weigh(rows)
        return rows.sum(terms) + rest
