"""Term counts of many messages, in the shape that estimators and model members both read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import sparse

from milterd.scoring.features import is_word
from milterd.scoring.rows import Integers, Rows

Flags = NDArray[np.bool_]
Selection = Integers | Flags | slice

ROWS_AT_ONCE = 2000


class Table(Struct):
    terms: NDArray[np.object_]
    counts: Any
    """A `csr_array` with a row for each message and a column for each term."""
    lengths: Integers
    """Words in each message, whether or not they have a column."""

    @classmethod
    def from_rows(cls, rows: Rows, terms: Sequence[str]) -> Self:
        places = rows.row.astype(np.int32), rows.column.astype(np.int32)
        counts = sparse.csr_array((rows.count.astype(np.int32), places), (len(rows), len(terms)))
        return cls(np.array(terms, dtype=object), counts, rows.length)

    @classmethod
    def from_mappings(cls, messages: Sequence[Mapping[str, int]]) -> Self:
        columns: dict[str, int] = {}
        column = [columns.setdefault(term, len(columns)) for terms in messages for term in terms]
        rows = Rows(
            row=np.arange(len(messages)).repeat([len(terms) for terms in messages]),
            column=np.array(column, np.intp),
            count=np.array([count for terms in messages for count in terms.values()], np.intp),
            length=np.array([sum(terms.values()) for terms in messages], np.intp),
        )
        return cls.from_rows(rows, list(columns))

    @classmethod
    def stack(cls, tables: Sequence[Self]) -> Self:
        """Joins tables that have different terms. Its own are sorted."""
        terms = sorted(set().union(*(table.terms for table in tables)))
        column_of = {term: column for column, term in enumerate(terms)}
        parts = []
        for table in tables:
            columns = np.fromiter(map(column_of.get, table.terms), np.int32, len(table.terms))
            arrays = table.counts.data, columns[table.counts.indices], table.counts.indptr
            parts.append(sparse.csr_array(arrays, (len(table), len(terms))).sorted_indices())
        lengths = np.concatenate([table.lengths for table in tables])
        return cls(np.array(terms, dtype=object), sparse.vstack(parts, "csr"), lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, messages: Selection) -> "Table":
        return Table(self.terms, self.counts[messages], self.lengths[messages])

    def keep(self, columns: Selection) -> "Table":
        return Table(self.terms[columns], self.counts[:, columns], self.lengths)

    def words(self) -> Flags:
        """Which columns are words of the text, as against header terms."""
        return np.fromiter(map(is_word, self.terms), np.bool_, len(self.terms))

    def holders(self) -> Integers:
        """How many messages hold each term."""
        return np.bincount(self.counts.indices, minlength=len(self.terms))

    def batches(self) -> Iterator[Rows]:
        """The rows as a model reads them, few enough at a time to stay in the processor's cache."""
        for start in range(0, len(self), ROWS_AT_ONCE):
            part = self.take(slice(start, start + ROWS_AT_ONCE))
            row = np.arange(len(part)).repeat(np.diff(part.counts.indptr))
            column, count = part.counts.indices.astype(np.intp), part.counts.data.astype(np.intp)
            yield Rows(row, column, count, part.lengths)
