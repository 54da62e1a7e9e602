"""The figures by which verdicts and rankings are judged. One that is undefined is NaN."""

from math import nan
from typing import Self

import numpy as np
from msgspec import Struct
from scipy.stats import binomtest

from milterd.scoring.rows import Integers
from milterd_training import quality
from milterd_training.evaluation.trials import Trial
from milterd_training.table import Flags

RESAMPLES = 200

NAMES = {
    "recall": "Recall: relevant mail flagged",
    "precision": "Precision: flagged mail that is relevant",
    "f_score": "F-score of relevant mail",
    "specificity": "Specificity: other mail passed over",
    "npv": "NPV: mail passed over that is not relevant",
    "f_score_other": "F-score of other mail",
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "flagged": "Share of all mail flagged",
    "read80": "Mail read to find 80% of the relevant",
    "read95": "Mail read to find 95% of the relevant",
    "average_precision": "Average precision",
    "auc": "AUC",
    "calibration_error": "Calibration error",
}
"""Specificity and NPV are the recall and the precision of the other class."""


class Confusion(Struct):
    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int

    @classmethod
    def of(cls, labels: Flags, flagged: Flags) -> Self:
        return cls(*np.bincount(2 * ~labels + ~flagged, minlength=4).tolist())

    def proportions(self) -> dict[str, tuple[int, int]]:
        tp, fn = self.true_positives, self.false_negatives
        fp, tn = self.false_positives, self.true_negatives
        total = tp + fn + fp + tn
        return {
            "recall": (tp, tp + fn),
            "precision": (tp, tp + fp),
            "specificity": (tn, tn + fp),
            "npv": (tn, tn + fn),
            "accuracy": (tp + tn, total),
            "error_rate": (fp + fn, total),
            "flagged": (tp + fp, total),
        }

    def figures(self) -> dict[str, float]:
        tp, tn = self.true_positives, self.true_negatives
        wrong = self.false_negatives + self.false_positives
        ratios = self.proportions() | {
            "f_score": (2 * tp, 2 * tp + wrong),
            "f_score_other": (2 * tn, 2 * tn + wrong),
        }
        return {name: part / whole if whole else nan for name, (part, whole) in ratios.items()}


def measure(trial: Trial, messages: Flags | Integers | slice = slice(None)) -> dict[str, float]:
    labels, judgement = trial.labels[messages], trial.judgement
    figures = Confusion.of(labels, judgement.flagged[messages]).figures()
    if labels.any() and not labels.all():
        figures |= quality.measure(labels, judgement.scores[messages])
    figures["calibration_error"] = nan
    if judgement.log_odds is not None:
        figures["calibration_error"] = quality.calibration_error(
            labels, judgement.log_odds[messages]
        )
    return {name: figures.get(name, nan) for name in NAMES}


def intervals(trial: Trial, seed: int = 0) -> dict[str, tuple[float, float]]:
    """95%, from resampling whole threads, since a thread's messages are right or wrong together.

    Resampling sees no doubt in 20 out of 20, so none is narrower than the exact binomial interval.
    """
    _, thread = np.unique(trial.groups, return_inverse=True)
    threads, random = thread.max() + 1, np.random.default_rng(seed)
    resampled = []
    for _ in range(RESAMPLES):
        drawn = np.bincount(random.integers(threads, size=threads), minlength=threads)
        resampled.append(measure(trial, np.arange(len(thread)).repeat(drawn[thread])))
    bounds = {}
    for name in NAMES:
        values = [figures[name] for figures in resampled if not np.isnan(figures[name])]
        low, high = np.quantile(values or [nan], [0.025, 0.975]).tolist()
        bounds[name] = low, high
    proportions = Confusion.of(trial.labels, trial.judgement.flagged).proportions()
    for name, (part, whole) in proportions.items():
        if whole:
            exact, (low, high) = binomtest(part, whole).proportion_ci(), bounds[name]
            bounds[name] = min(float(exact.low), low), max(float(exact.high), high)
    return bounds
