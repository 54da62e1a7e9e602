"""Counts the terms of a message: its words, and words of header fields with the field as prefix.

Only the fields that a model lists are read, so neither our own tags nor filing headers can sway it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Literal

import numpy as np
from msgspec import Struct

from milterd.mail.message import Mail
from milterd.scoring.rows import Integers, Rows
from milterd.scoring.words import PIECE, pieces, words

Field = Literal[
    "subject",
    "from",
    "reply-to",
    "to",
    "cc",
    "message-id",
    "content-type",
    "x-mailer",
    "user-agent",
]
ColumnOf = Callable[[str], int | None]

_A_TO_Z = re.compile("[a-z]+")


def is_word(term: str) -> bool:
    return ":" not in term


class Features(Struct, frozen=True, forbid_unknown_fields=True):
    fields: tuple[Field, ...] = ()
    alphabet: Literal["unicode", "a-z"] = "unicode"

    def rows(self, mails: Iterable[Mail], column_of: ColumnOf) -> tuple[Rows, list[int]]:
        """Counts the terms that have a column. Also says how many words of each message do."""
        columns: list[int | None] = []
        counts: list[int] = []
        sizes, lengths, known = [], [], []
        for mail in mails:
            # Counting columns, not terms, bounds memory by the model's size.
            counted = Counter(map(column_of, self._words(mail)))
            lengths.append(counted.total())
            known.append(lengths[-1] - counted[None])
            counted.update(map(column_of, self._field_terms(mail)))
            counted.pop(None, None)
            columns += counted
            counts += counted.values()
            sizes.append(len(counted))
        row = np.arange(len(sizes)).repeat(sizes)
        return Rows(row, _integers(columns), _integers(counts), _integers(lengths)), known

    def _words(self, mail: Mail) -> Iterable[str]:
        split = words if self.alphabet == "unicode" else _a_to_z_words
        return chain.from_iterable(map(split, chain(pieces(mail.subject), pieces(mail.body))))

    def _field_terms(self, mail: Mail) -> list[str]:
        terms: list[str] = []
        for field in self.fields:
            value = mail.subject if field == "subject" else mail.headers.get(field)
            if value:
                terms += map(f"{field}:".__add__, words(value[:PIECE]))
        return terms


def _a_to_z_words(text: str) -> list[str]:
    return _A_TO_Z.findall(text.lower())


def _integers(values: list[int] | list[int | None]) -> Integers:
    return np.fromiter(values, np.intp, len(values))
