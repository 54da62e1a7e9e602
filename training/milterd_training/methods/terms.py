"""The papers' preprocessing of words, and their ways to choose a dictionary."""

import re
from collections import Counter
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import Struct
from scipy.special import rel_entr
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from milterd.mail import Mail
from milterd.scoring.rows import Floats, Integers
from milterd_training.table import Flags, Table

Form = Literal["plain", "stem", "lemma"]

_LETTERS = re.compile(r"[^\W\d_]+")


class ContentWords(Struct, frozen=True):
    """Words of 3 to 20 letters that are not stop words, as written or reduced to a root."""

    form: Form

    def __call__(self, mail: Mail) -> Counter[str]:
        roots = Counter[str]()
        for word, count in Counter(_LETTERS.findall(mail.text.lower())).items():
            if 3 <= len(word) <= 20 and word not in ENGLISH_STOP_WORDS:
                roots[_root(self.form, word)] += count
        return roots


@lru_cache(1 << 18)
def _root(form: Form, word: str) -> str:
    if form == "stem":
        from Stemmer import Stemmer

        return str(Stemmer("porter", 0).stemWord(word))
    if form == "lemma":
        from simplemma import lemmatize

        return lemmatize(word, "en").lower()
    return word


def by_class(table: Table, labels: Flags) -> Floats:
    """Each term's count in other mail and in relevant mail."""
    return np.asarray(np.array([~labels, labels], float) @ table.counts)


def smoothed_shares(counts: Floats) -> Floats:
    """Each term's share of its class's words, with one added to every count."""
    return np.asarray((counts + 1) / (counts + 1).sum(axis=1, keepdims=True))


def by_count_ratio(table: Table, labels: Flags, each: int = 500) -> Integers:
    """Kaak's (4.2): the words whose shares differ most, in either direction."""
    seen = np.flatnonzero(table.holders())
    other, relevant = smoothed_shares(by_class(table, labels)[:, seen])
    return seen[np.union1d(_top(relevant / other, each), _top(other / relevant, each))]


def by_commonness(table: Table, labels: Flags, relevant: int, other: int) -> Integers:
    """Rapacz's: each class's commonest words. A word of both goes to the one that uses it more."""
    in_other, in_relevant = by_class(table, labels)
    leans = in_relevant >= in_other
    return np.union1d(_top(in_relevant * leans, relevant), _top(in_other * ~leans, other))


def by_mutual_information(table: Table, labels: Flags, size: int) -> Integers:
    """Diao's (6): between the class, and whether one word of the text is this word."""
    counts = by_class(table, labels)
    joint = np.array([counts, counts.sum(axis=1, keepdims=True) - counts]) / max(counts.sum(), 1)
    independent = joint.sum(axis=0, keepdims=True) * joint.sum(axis=1, keepdims=True)
    information = rel_entr(joint, independent).sum(axis=(0, 1))
    return np.sort(_top(information * counts.any(axis=0), size))


def _top(values: Floats, size: int) -> Integers:
    """Never a term of no value, which may be one that only the test mail holds."""
    best = np.argsort(-values, kind="stable")[:size]
    return best[values[best] > 0]
