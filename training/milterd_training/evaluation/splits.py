"""Ways to divide a corpus into mail to learn from and mail to be tested on."""

import numpy as np
from msgspec import Struct

from milterd.errors import UsageError
from milterd.scoring.rows import Integers
from milterd_training.corpus import Corpus
from milterd_training.folds import FOLDS, assign_folds
from milterd_training.table import Flags

LEAST_OF_A_CLASS = 5
LATEST_SHARE = 0.3


class Split(Struct):
    training: Flags
    test: Flags


class Design(Struct):
    """Splits whose test parts do not overlap."""

    description: str
    splits: list[Split]


def by_thread(corpus: Corpus, folds: int = FOLDS, seed: int = 0) -> Design:
    description = f"{folds} folds, with each thread and its duplicates kept in one fold"
    return _folded(description, corpus, corpus.groups, folds, seed)


def at_random(corpus: Corpus, folds: int = FOLDS, seed: int = 0) -> Design:
    description = f"{folds} random folds, which split threads and so flatter every method"
    return _folded(description, corpus, np.arange(len(corpus)), folds, seed)


def by_date(corpus: Corpus) -> Design:
    times = np.array([e.date.timestamp() if e.date else np.nan for e in corpus.examples])
    undated = int(np.isnan(times).sum())
    if 2 * undated > len(corpus):
        raise UsageError(
            f"{undated:,} of {len(corpus):,} messages have no date: use another --split"
        )
    start = np.nanquantile(times, 1 - LATEST_SHARE, method="higher")
    day = np.datetime64(int(start), "s").astype("datetime64[D]")
    description = f"learning from mail before {day}, and testing on the mail from then on"
    if undated:
        description += f" ({undated:,} undated messages are left out)"
    return _apart(description, corpus, times < start, times >= start)


def across(corpus: Corpus, test: Flags) -> Design:
    return _apart("learning from one corpus, and testing on another", corpus, ~test, test)


def _folded(description: str, corpus: Corpus, groups: Integers, folds: int, seed: int) -> Design:
    threads = [len(np.unique(groups[side])) for side in (corpus.labels, ~corpus.labels)]
    if min(threads) < folds:
        raise UsageError(
            f"too few examples for {folds} folds: {threads[0]} relevant and {threads[1]} other "
            "threads; label more mail, from different conversations"
        )
    fold_of = assign_folds(corpus.labels, groups, folds, seed)
    splits = [Split(fold_of != fold, fold_of == fold) for fold in np.unique(fold_of)]
    return _checked(Design(description, splits), corpus.labels)


def _apart(description: str, corpus: Corpus, training: Flags, test: Flags) -> Design:
    """Relatives of the test mail are taken out of training, so that the test stays as given."""
    related = training & np.isin(corpus.groups, corpus.groups[test])
    if related.any():
        description += (
            f", without the {related.sum():,} training messages "
            "that share a thread or their wording with the test mail"
        )
    return _checked(Design(description, [Split(training & ~related, test)]), corpus.labels)


def _checked(design: Design, labels: Flags) -> Design:
    tested = np.any([split.test for split in design.splits], axis=0)
    parts = [(split.training, LEAST_OF_A_CLASS, "learn from") for split in design.splits]
    for part, least, purpose in [*parts, (tested, 1, "test on")]:
        other, relevant = np.bincount(labels[part], minlength=2)
        if min(other, relevant) < least:
            raise UsageError(
                f"too few examples: {relevant} relevant and {other} other messages are left to "
                f"{purpose} ({design.description}); at least {least} of each are needed"
            )
    return design


def sample(labels: Flags, among: Flags, relevant: int, other: int, seed: int = 0) -> Flags:
    """So many of each class, at random. With one seed, a larger sample holds a smaller one."""
    chosen = np.zeros(len(labels), np.bool_)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(among))
    chosen[shuffled[labels[shuffled]][:relevant]] = True
    chosen[shuffled[~labels[shuffled]][:other]] = True
    return chosen


def thinned(labels: Flags, among: Flags, share: float, seed: int, least: int) -> Flags:
    """That share of each class, but `least` of it if it has so many."""
    other, relevant = (max(least, round(share * n)) for n in np.bincount(labels[among]))
    return sample(labels, among, relevant, other, seed)
