"""Draws and concludes validations. Every attempt stays in the chain, abandoned ones too."""

import secrets
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256
from heapq import nsmallest
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from milterd.errors import MilterdError, UsageError
from milterd.review import queries
from milterd.review.index import Index, open_validation
from milterd.review.recall import Estimate, estimate, sample_size
from milterd.review.records import Census, Conclusion, Validation
from milterd.store import Store
from milterd.store.checkpoint import state_head
from milterd.store.records import Score
from milterd.store.store import Record

MARGINS = (0.15, 0.1, 0.05)


class Aim(Struct, frozen=True, kw_only=True):
    target: float = 0.8
    margin: float = 0.1
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if not 0.001 <= getattr(self, name) <= 0.999:
                raise UsageError(f"the {name} is not a share between 0 and 1: for 80%, give 0.8")

    def plan(self, census: Census) -> dict[float, int]:
        """The sample that each margin needs, this aim's own among them."""
        margins = sorted({*MARGINS, self.margin}, reverse=True)
        return {margin: replace(self, margin=margin).size_for(census) for margin in margins}

    def size_for(self, census: Census) -> int:
        if not census.relevant:
            raise MilterdError("nothing is labelled relevant yet, so there is no recall to state")
        if not census.unsettled:
            raise MilterdError("every message has been read, so there is nothing to sample")
        counts = (census.relevant, census.unsettled)
        return sample_size(*counts, self.target, self.margin, self.confidence)


class Attempt(NamedTuple):
    drawn: Record[Validation]
    concluded: Record[Conclusion] | None

    @property
    def result(self) -> Estimate | None:
        """None before the end: stopping at a good moment would void the interval."""
        if self.concluded is None or self.concluded.body.abandoned:
            return None
        drawn, end = self.drawn.body, self.concluded.body
        sizes = (drawn.census.relevant, drawn.census.unsettled, len(drawn.sample))
        return estimate(*sizes, end.relevant, end.unresolved, drawn.confidence)


def attempts(store: Store) -> list[Attempt]:
    ends = {record.body.validation: record for record in store.records(Conclusion)}
    return [Attempt(record, ends.get(record.id)) for record in store.records(Validation)]


def choose(population: Iterable[int], size: int, seed: str) -> list[int]:
    """Anyone can repeat this with sha256sum and sort, whatever becomes of Python's generator."""
    return nsmallest(size, population, key=lambda id: sha256(f"{seed}:{id}".encode()).digest())


def draw(
    index: Index, user: str, aim: Aim, size: int | None = None, seed: str | None = None
) -> Validation:
    store = index.complete().store
    # No label can slip in between the count and the draw.
    with store.writing() as writer:
        if open_validation(store):
            raise MilterdError("a validation is open; finish or abandon it first")
        index.follow_decisions()
        census = queries.census(index)
        needed = aim.size_for(census)
        if size is not None and not 0 < size <= census.unsettled:
            raise UsageError(f"the sample must have between 1 and {census.unsettled} messages")
        unsettled = f"SELECT id FROM items WHERE {queries.PILE} IN ('unread', 'undecided')"
        population = [id for (id,) in index.rows(f"{unsettled} ORDER BY id")]
        if len(population) != census.unsettled:
            raise MilterdError("mail arrived during the draw; try again")
        models = "SELECT model, count(*) FROM items WHERE model IS NOT NULL GROUP BY model"
        own_seed = seed or secrets.token_hex(8)
        validation = Validation(
            user=user,
            seed=own_seed,
            seed_was_given=bool(seed),
            confidence=aim.confidence,
            target=aim.target,
            census=census,
            models={model.hex(): count for model, count in index.rows(models)},
            checkpoint=state_head(store),
            population_sha256=sha256("".join(f"{id}\n" for id in population).encode()).hexdigest(),
            sample=choose(population, size or needed, own_seed),
        )
        index.refuse_if_purged()
        writer.append(validation)
    index.follow_decisions()
    return validation


def conclude(index: Index, user: str, *, abandon: bool = False) -> None:
    store = index.complete().store
    with store.writing() as writer:
        if not (drawn := open_validation(store)):
            raise MilterdError("no validation is open; draw a sample first")
        index.follow_decisions()
        rows = index.rows("SELECT iif(answered, label, NULL) FROM items WHERE place IS NOT NULL")
        labels = Counter(label for (label,) in rows)
        if labels[None] and not abandon:
            raise MilterdError(
                f"{labels[None]} sampled message(s) have no label yet; milterd review shows them"
            )
        sample = drawn.body.sample
        conclusion = Conclusion(
            validation=drawn.id,
            user=user,
            abandoned=abandon,
            relevant=labels["relevant"],
            not_relevant=labels["not-relevant"],
            unresolved=len(sample) - labels["relevant"] - labels["not-relevant"],
            rescored=any(r.id > drawn.id for id in sample for r in store.history(Score, id)),
        )
        writer.append(conclusion)
    index.follow_decisions()


def sampled_prior(store: Store) -> float | None:
    """The relevant share of all mail, by the last sample. Labels given best-first overstate it."""
    for attempt in reversed(attempts(store)):
        if result := attempt.result:
            census = attempt.drawn.body.census
            judged = census.relevant + census.not_relevant + census.unsettled
            return min(0.99, (census.relevant + result.missed.point) / judged)
    return None
