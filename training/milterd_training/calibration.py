"""Fits the fusion: a small logistic regression on what members said of mail new to them."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from milterd.scoring.fusion import Fusion
from milterd.scoring.rows import Floats
from milterd_training.recipe import Ingredient
from milterd_training.table import Flags


def fit_fusion(opinions: Floats, labels: Flags, ingredients: Sequence[Ingredient]) -> Fusion:
    """No weight is negative, and with few labels each stays near its ingredient's own."""
    centre, spread = opinions.mean(axis=0), opinions.std(axis=0) + 1e-9
    design = np.column_stack([(opinions - centre) / spread, np.ones(len(labels))])
    usual = np.append([ingredient.weight for ingredient in ingredients] * spread, 0)
    precision = np.append(np.full(len(ingredients), 4.0), 0)

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds, departure = design @ weights, weights - usual
        misfit = np.logaddexp(0, log_odds).sum() - log_odds[labels].sum()
        gradient = design.T @ (expit(log_odds) - labels) + precision * departure
        return misfit + precision @ departure**2 / 2, gradient

    bounds = [(0, None)] * len(ingredients) + [(None, None)]
    fitted = minimize(loss, usual, jac=True, bounds=bounds, method="L-BFGS-B").x
    weights = fitted[:-1] / spread
    intercept = fitted[-1] - weights @ centre - logit(labels.mean())
    damping = [ingredient.damping for ingredient in ingredients]
    return Fusion(weights.tolist(), damping, float(intercept))


def fuse(fusion: Fusion, opinions: Floats) -> Floats:
    """Natural log Bayes factors."""
    return np.asarray(opinions @ fusion.weights + fusion.intercept)
