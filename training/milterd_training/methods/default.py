"""Our own two recipes: the three Bayesian models, with and without the logistic member."""

from milterd.scoring.features import Features
from milterd_training.methods.bayesian import fit_frequency, fit_length, fit_occurrence
from milterd_training.methods.logistic import fit_logistic
from milterd_training.recipe import Ingredient, Recipe

FEATURES = Features(
    ("subject", "from", "reply-to", "to", "cc", "message-id", "content-type", "x-mailer")
)

DEFAULT = Recipe(
    "default",
    FEATURES,
    (
        Ingredient(fit_frequency, weight=1.0, damping=1.0),
        Ingredient(fit_occurrence, weight=0.0, damping=1.0),
        Ingredient(fit_length, weight=0.0),
        Ingredient(fit_logistic, weight=0.8),
    ),
)
BAYES = Recipe("bayes", FEATURES, DEFAULT.ingredients[:3])
