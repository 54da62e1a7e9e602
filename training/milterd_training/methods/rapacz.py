"""Rapacz, Chołda and Natkaniec (2021): every classifier on every form of word and dictionary."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC, NuSVC

from milterd_training.methods.method import classifier
from milterd_training.methods.terms import ContentWords, Form, by_commonness
from milterd_training.table import Flags

DICTIONARIES = ((150, 50), (900, 600), (2000, 1000))
NEIGHBOURS = (1, 3, 5, 7, 9, 11, 15, 21)
QUADRATIC_LIMIT = 12_000


def _nu_svc(labels: Flags) -> NuSVC:
    """The default ν of 0.5 has no solution unless the rarer class is a quarter of the mail."""
    return NuSVC(nu=min(0.5, 1.8 * min(labels.mean(), 1 - labels.mean())))


def _neighbours(k: int, labels: Flags) -> KNeighborsClassifier:
    return KNeighborsClassifier(min(k, len(labels)))


_CLASSIFIERS: list[tuple[str, str, Callable[[Flags], Any], int | None]] = [
    ("mnb", "naive Bayes", lambda labels: MultinomialNB(), None),
    ("linearsvc", "linear SVM", lambda labels: LinearSVC(random_state=0), None),
    ("nusvc", "kernel SVM", _nu_svc, QUADRATIC_LIMIT),
    *((f"knn-{k}", "k-NN", partial(_neighbours, k), QUADRATIC_LIMIT) for k in NEIGHBOURS),
]

METHODS = [
    classifier(
        f"rapacz-{name}-{form}-{relevant + other}",
        family,
        ContentWords(form),
        partial(by_commonness, relevant=relevant, other=other),
        estimator,
        most=most,
    )
    for name, family, estimator, most in _CLASSIFIERS
    for form in get_args(Form)
    for relevant, other in DICTIONARIES
]
