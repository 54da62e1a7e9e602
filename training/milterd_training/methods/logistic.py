"""Fits the logistic member."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from milterd.scoring.logistic import Logistic, tf_idf
from milterd_training.table import Flags, Table


def fit_logistic(table: Table, labels: Flags) -> Logistic:
    idf = 1 + np.log((1 + len(table)) / (1 + table.holders()))
    block = (~table.words()).astype(np.intp)
    scale = np.where(block, 0.5, 1)
    values = np.concatenate([tf_idf(rows, idf, block) for rows in table.batches()])
    counts = table.counts
    arrays = values * scale[counts.indices], counts.indices, counts.indptr
    estimator = LogisticRegression(
        C=3, class_weight="balanced", solver="liblinear", dual=True, random_state=0, max_iter=1000
    ).fit(sparse.csr_array(arrays, counts.shape), labels)
    return Logistic(
        estimator.coef_[0] * scale, float(estimator.intercept_[0]), idf, block.astype(float)
    )
