"""What a model says about one message."""

from typing import Literal, Self

from msgspec import Struct

Outcome = Literal["relevant", "not-relevant", "unscored"]
URGENCY = {"not-relevant": 0, "unscored": 1, "relevant": 2}
"""Where two verdicts on one message differ, the more urgent holds. Unscored mail gets read."""


class Verdict(Struct, kw_only=True):
    verdict: Outcome
    reason: str | None = None
    """Why the message is unscored. It never quotes the message."""
    probability: float | None = None
    log10_bayes_factor: float | None = None
    prior: float
    evidence: str | None = None
    """Jeffreys' grade and its direction, such as `very-strong-for` or `slight-against`."""
    models: dict[str, float] = {}
    """Each member's own log10 Bayes factor."""
    words: dict[str, dict[str, float]] = {}
    """Under `for` and `against`, the terms that weighed most, with their log10 weights."""

    @classmethod
    def unscored(cls, reason: str, prior: float) -> Self:
        return cls(verdict="unscored", reason=reason, prior=prior)
