"""Fits the three Bayesian members, and chooses their priors by how well they predict unseen mail.

Each message has one vote, shared among its words, so that a few long ones cannot speak for a
class. Both classes start from the pooled words, so that a rare word is weak evidence.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from milterd.scoring.frequency import Frequency
from milterd.scoring.length import Length
from milterd.scoring.occurrence import Occurrence
from milterd.scoring.rows import Floats
from milterd_training.recipe import Trial
from milterd_training.table import Flags, Table


def fit_frequency(
    table: Table, labels: Flags, pooling: float = 100, concentration: float = 1000
) -> Frequency:
    """The prior is worth `pooling` messages. The lower `concentration`, the more words repeat."""
    return Frequency(concentration * _shares(votes_of(table, labels), pooling))


def tune_frequency(trial: Trial) -> dict[str, float]:
    votes, pooling = _fit_pooling(trial)
    seen = np.flatnonzero(votes.sum(axis=0))
    test = trial.test.keep(seen).entries.tocoo()
    shares = _shares(votes[:, seen], pooling)[trial.test_labels[test.row] * 1, test.col]
    totals = test.sum(axis=1)

    def log_likelihood(concentration: float) -> float:
        a = concentration * shares
        words = gammaln(a + test.data) - gammaln(a)
        return float(words.sum() - (gammaln(concentration + totals) - gammaln(concentration)).sum())

    return {"pooling": pooling, "concentration": _best(log_likelihood, 30, 100_000)}


def fit_occurrence(table: Table, labels: Flags, occurrence_pooling: float = 100) -> Occurrence:
    """Both classes get the chances of a message of one size: length has a member of its own."""
    present = table.presence()
    size = max(1, np.median(np.diff(present.entries.indptr)))
    expected = size * _shares(votes_of(present, labels), occurrence_pooling)
    return Occurrence(np.clip(-np.expm1(-expected), 1e-9, 0.99))


def tune_occurrence(trial: Trial) -> dict[str, float]:
    present = trial._replace(training=trial.training.presence(), test=trial.test.presence())
    return {"occurrence_pooling": _fit_pooling(present)[1]}


def fit_length(table: Table, labels: Flags, shape: float = 1.0, rate: float = 1.0) -> Length:
    logs = np.log(np.maximum(table.lengths, 1))
    return Length(
        shape=(shape + int((~labels).sum()), shape + int(labels.sum())),
        rate=(rate + float(logs[~labels].sum()), rate + float(logs[labels].sum())),
    )


def votes_of(table: Table, labels: Flags) -> Floats:
    per_term = np.array([~labels, labels]) / np.maximum(table.entries.sum(axis=1), 1)
    return np.asarray(per_term @ table.entries)


def _shares(votes: Floats, pooling: float) -> Floats:
    """The posterior mean of each class's distribution over the terms."""
    pooled = votes.sum(axis=0) / max(votes.sum(), 1)
    return np.asarray((votes + pooling * pooled) / (votes.sum(axis=1, keepdims=True) + pooling))


def _fit_pooling(trial: Trial) -> tuple[Floats, float]:
    votes = votes_of(trial.training, trial.training_labels)
    seen = votes.sum(axis=0) > 0
    known, unseen_mail = votes[:, seen], votes_of(trial.test, trial.test_labels)[:, seen]
    return votes, _best(lambda p: np.sum(unseen_mail * np.log(_shares(known, p))), 1, 1000)


def _best(log_likelihood: Callable[[float], float], low: float, high: float) -> float:
    found = minimize_scalar(
        lambda power: -log_likelihood(np.exp(power)),
        bounds=np.log([low, high]),
        options={"xatol": 0.05},
    )
    return float(np.exp(found.x))
