"""Fits the fusion: a small logistic regression on what members said of mail new to them.

Its weights are a slope times a mix. The slope follows the labels freely but stays positive, so
that a few unlucky labels cannot erase a ranking. The mix leaves the recipe's own only slowly:
members agree so much that a hundred labels cannot tell which of them is right.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from milterd.scoring.fusion import Fusion
from milterd.scoring.rows import Floats
from milterd_training.recipe import Ingredient
from milterd_training.table import Flags

# Standard deviations of the normal priors, for opinions that are scaled to unit spread.
LOG_SLOPE_SPREAD = 0.5
MIX_SPREAD = 0.06


def fit_fusion(opinions: Floats, labels: Flags, ingredients: Sequence[Ingredient]) -> Fusion:
    centre, spread = opinions.mean(axis=0), opinions.std(axis=0) + 1e-6
    standard = (opinions - centre) / spread
    usual = np.array([ingredient.weight for ingredient in ingredients]) + 1e-9
    usual /= usual.sum()

    def loss(parameters: Floats) -> tuple[float, Floats]:
        intercept, log_slope, mix = parameters[0], parameters[1], parameters[2:]
        log_odds = intercept + np.exp(log_slope) * (standard @ mix)
        residuals = expit(log_odds) - labels
        pull = np.exp(log_slope) * (residuals @ standard)
        misfit = np.logaddexp(0, log_odds).sum() - log_odds[labels].sum()
        departure = parameters - start
        gradient = np.array([residuals.sum(), pull @ mix, *pull]) + precision * departure
        return misfit + precision @ departure**2 / 2, gradient

    start = np.array([logit(labels.mean()), 0, *usual])
    precision = np.array([0, LOG_SLOPE_SPREAD**-2, *[MIX_SPREAD**-2] * len(usual)])
    bounds = [(None, None), (-5, 5), *[(0, None)] * len(usual)]
    intercept, log_slope, *mix = minimize(loss, start, jac=True, bounds=bounds).x
    weights = np.exp(log_slope) * np.array(mix) / spread
    damping = [ingredient.damping for ingredient in ingredients]
    return Fusion(weights.tolist(), damping, float(intercept - weights @ centre - start[0]))


def fuse(fusion: Fusion, opinions: Floats) -> Floats:
    """Natural log Bayes factors."""
    return np.asarray(opinions @ fusion.weights + fusion.intercept)
