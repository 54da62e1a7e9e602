"""What a method is, and the kind of method that can become a model file."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from milterd.scoring.features import Features
from milterd.scoring.fusion import damped
from milterd.scoring.model_file import AnyMember
from milterd.scoring.rows import Floats, Integers
from milterd_training.corpus import Corpus
from milterd_training.table import Flags, Table

Scorer = Callable[[Corpus], Floats]
"""Gives each message a score that rises with relevance."""
Method = Callable[[Corpus], Scorer]
"""Learns from part of a corpus to score any other part."""


class Ingredient(Struct, frozen=True):
    """One member of a model, and its part in the fusion."""

    fit: Callable[[Table, Flags], AnyMember]
    weight: float = 1.0
    """What the fusion falls back on when labels are few."""
    damping: float = 0.0


def seen_terms(table: Table, labels: Flags) -> Integers:
    return np.flatnonzero(table.holders())


class Recipe(Struct, frozen=True):
    """A method that can be served. `fitting` calibrates it."""

    name: str
    features: Features
    ingredients: tuple[Ingredient, ...]
    dictionary: Callable[[Table, Flags], Integers] = seen_terms
    """Chooses the columns that the members get to see."""

    def fit_members(self, table: Table, labels: Flags) -> "Panel":
        columns = self.dictionary(table, labels)
        known = table.keep(columns)
        return Panel(self, columns, [each.fit(known, labels) for each in self.ingredients])


class Panel(Struct):
    """Fitted members, not yet fused."""

    recipe: Recipe
    columns: Integers
    members: list[AnyMember]

    def opinions(self, table: Table) -> Floats:
        """Damped log Bayes factors: a row for each message and a column for each member."""
        damping = [ingredient.damping for ingredient in self.recipe.ingredients]
        parts = [
            damped(rows, damping) * [member.log_bayes_factors(rows) for member in self.members]
            for rows in table.keep(self.columns).batches()
        ]
        return np.hstack(parts).T
