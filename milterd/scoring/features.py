"""Counts the terms of a message: its words, and terms that show their origin by a prefix.

Only the fields that a model lists are read, so neither our own tags nor filing headers can sway it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
from string import digits, punctuation
from typing import Literal

import numpy as np
from msgspec import Struct

from milterd.mail.headers import decode_value
from milterd.mail.message import Mail
from milterd.scoring.rows import Integers, Rows
from milterd.scoring.words import PIECE, pieces, utf8_words

Field = Literal[
    "subject",
    "from",
    "reply-to",
    "to",
    "cc",
    "message-id",
    "in-reply-to",
    "content-type",
    "content-transfer-encoding",
    "x-mailer",
    "user-agent",
    "x-priority",
    "layout",  # No header, but the marks at the start of the body.
]
ColumnOf = Callable[[bytes], int | None]
"""Takes a term in UTF-8."""

LAYOUT_CHARACTERS = 1000

_A_TO_Z = re.compile(b"[a-z]+")
_ONLY_MARKS = bytes(
    ord("0" if character in digits else character if character in punctuation else " ")
    for character in map(chr, range(256))
)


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

    def _words(self, mail: Mail) -> Iterable[bytes]:
        split = utf8_words if self.alphabet == "unicode" else _a_to_z_words
        return chain.from_iterable(map(split, chain(pieces(mail.subject), pieces(mail.body))))

    def _field_terms(self, mail: Mail) -> list[bytes]:
        terms: list[bytes] = []
        for field in self.fields:
            if field == "layout":
                terms += map(b"layout:".__add__, _marks(mail.body[:LAYOUT_CHARACTERS]))
            elif field == "subject":
                terms += _prefixed(field, mail.subject)
            elif value := mail.headers.raw(field):
                terms += (_remembered_terms if len(value) < 200 else _header_terms)(field, value)
        return terms


def _header_terms(field: str, value: bytes) -> list[bytes]:
    return _prefixed(field, decode_value(value))


# Senders, recipients, mail programs and content types recur from message to message.
_remembered_terms = lru_cache(1024)(_header_terms)


def _prefixed(field: str, text: str) -> list[bytes]:
    return list(map(f"{field}:".encode().__add__, utf8_words(text[:PIECE]) + _marks(text[:PIECE])))


def _marks(text: str) -> list[bytes]:
    """What lies between the words, with every digit as 0. It tells one writer from another."""
    return text.encode(errors="replace").translate(_ONLY_MARKS).split()


def _a_to_z_words(text: str) -> list[bytes]:
    return _A_TO_Z.findall(text.lower().encode(errors="replace"))


def _integers(values: list[int] | list[int | None]) -> Integers:
    return np.fromiter(values, np.intp, len(values))
