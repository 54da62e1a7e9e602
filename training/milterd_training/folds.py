"""Splits a corpus into folds that keep each group whole and each class evenly spread."""

import numpy as np

from milterd.scoring.rows import Integers
from milterd_training.table import Flags

FOLDS = 5


def assign_folds(labels: Flags, groups: Integers, folds: int = FOLDS, seed: int = 0) -> Integers:
    """Each message's fold. The largest groups go first, each to where its classes are scarcest.

    scikit-learn's StratifiedGroupKFold does the same, but takes longer than all our fitting.
    """
    _, group = np.unique(groups, return_inverse=True)
    sizes = np.column_stack([np.bincount(group, ~labels), np.bincount(group, labels)])
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    order = shuffled[np.argsort(-shares[shuffled].sum(axis=1), kind="stable")]

    filled = [[0.0, 0.0] for _ in range(folds)]
    fold_of = np.empty(len(shares), np.intp)
    for index, (other, relevant) in zip(order.tolist(), shares[order].tolist(), strict=True):
        crowding = [other * fold[0] + relevant * fold[1] for fold in filled]
        fold_of[index] = emptiest = crowding.index(min(crowding))
        filled[emptiest][0] += other
        filled[emptiest][1] += relevant
    return fold_of[group]
