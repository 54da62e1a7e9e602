"""Our own two recipes: the three Bayesian models, with and without the logistic member."""

from typing import get_args

import numpy as np
from msgspec.structs import replace

from milterd.scoring.features import Features, Field
from milterd.scoring.rows import Integers
from milterd_training import lexicon
from milterd_training.methods import bayesian
from milterd_training.methods.logistic import fit_logistic, tune_logistic
from milterd_training.recipe import Ingredient, Recipe
from milterd_training.table import Flags, Table

FEATURES = Features(get_args(Field))
MOST_TERMS = 60_000


def commonest_terms(table: Table, labels: Flags) -> Integers:
    return np.flatnonzero(_is_common(table))


def commonest_terms_and_english(table: Table, labels: Flags) -> Integers:
    """If the mail is English, words that it lacks can still be weighed by their meaning."""
    in_lexicon = lexicon.vectors_of(table.terms).any(axis=1)
    uses = table.entries.sum(axis=0)
    is_english = uses[in_lexicon].sum() > 0.7 * uses[table.words()].sum()
    return np.flatnonzero(_is_common(table) | (in_lexicon & is_english))


def _is_common(table: Table) -> Flags:
    holders = table.holders()
    too_rare = np.sort(holders)[-MOST_TERMS] if len(holders) > MOST_TERMS else 0
    return np.asarray(holders > too_rare)


FREQUENCY = Ingredient(bayesian.fit_frequency, 1.0, damping=1.0, tune=bayesian.tune_frequency)
OCCURRENCE = Ingredient(bayesian.fit_occurrence, 0.0, damping=1.0, tune=bayesian.tune_occurrence)
LENGTH = Ingredient(bayesian.fit_length, 0.0)
LOGISTIC = Ingredient(fit_logistic, 1.0, tune=tune_logistic)

BAYES = Recipe("bayes", FEATURES, (FREQUENCY, OCCURRENCE, LENGTH), commonest_terms)
DEFAULT = Recipe(
    "default",
    FEATURES,
    (replace(FREQUENCY, weight=0.05), OCCURRENCE, LENGTH, LOGISTIC),
    commonest_terms_and_english,
    lexicon.english_words,
)
