"""The methods that can be fitted, by name."""

from milterd_training.methods.default import BAYES, DEFAULT

RECIPES = {recipe.name: recipe for recipe in (DEFAULT, BAYES)}
