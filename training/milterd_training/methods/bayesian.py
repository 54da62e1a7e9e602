"""Fits the three Bayesian members."""

import numpy as np

from milterd.scoring.frequency import Frequency
from milterd.scoring.length import Length
from milterd.scoring.occurrence import Occurrence
from milterd_training.table import Flags, Table


def fit_frequency(table: Table, labels: Flags) -> Frequency:
    votes = np.array([~labels, labels]) / np.maximum(table.counts.sum(axis=1), 1)
    mass = votes @ table.counts
    pooled = mass.sum(axis=0) / mass.sum()
    shares = (mass + 100 * pooled) / (mass.sum(axis=1, keepdims=True) + 100)
    return Frequency(2000 * shares)


def fit_occurrence(table: Table, labels: Flags) -> Occurrence:
    classes = np.array([~labels, labels], float)
    holders = classes @ table.counts.sign()
    pooled = (holders.sum(axis=0) + 0.5) / (len(labels) + 1)
    return Occurrence((holders + 100 * pooled) / (classes.sum(axis=1, keepdims=True) + 100))


def fit_length(table: Table, labels: Flags, shape: float = 1.0, rate: float = 1.0) -> Length:
    logs = np.log(np.maximum(table.lengths, 1))
    return Length(
        shape=(shape + int((~labels).sum()), shape + int(labels.sum())),
        rate=(rate + float(logs[~labels].sum()), rate + float(logs[labels].sum())),
    )
