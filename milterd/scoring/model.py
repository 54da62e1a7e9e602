"""Loads a model and gives verdicts. The same mail gets the same bits in any batch or thread."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate, pairwise
from math import log, log10
from pathlib import Path
from typing import Any

import numpy as np

from milterd.errors import UsageError
from milterd.mail.message import Mail
from milterd.scoring import model_file
from milterd.scoring.rows import Floats, Integers
from milterd.scoring.verdict import Verdict

BUNDLED = ("sensitive", "sensitive-bayes", "spam")
BUNDLED_FOLDER = Path(__file__).with_name("bundled")

GRADES = ("slight", "substantial", "strong", "very-strong", "decisive")
WORDS_SHOWN = 5
LN_10 = log(10)


class Model:
    def __init__(self, data: bytes, prior: float | None = None) -> None:
        if prior is not None:
            check_prior(prior)
        self.data = data
        self.sha256 = sha256(data).hexdigest()
        self.file = model_file.decode(data)
        self.name = self.file.name
        self.prior = self.file.prior if prior is None else prior
        self._column_of = {term: column for column, term in enumerate(self.file.terms)}.get
        self._member_names = [member.name for member in self.file.members]

    @staticmethod
    def from_bytes(data: bytes, prior: float | None = None) -> "Model":
        return Model(data, prior)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.data, self.prior)

    @property
    def expected_flagged_share(self) -> float:
        """Of mail that is like the training mail, and relevant as often as the prior says."""
        training = self.file.training
        return self.prior * training.recall + (1 - self.prior) * training.false_positive_rate

    def score(self, mails: Sequence[Mail]) -> list[Verdict]:
        rows, known = self.file.features.rows(mails, self._column_of)
        multipliers = self.file.fusion.multipliers(rows) / LN_10
        fused = np.full(len(rows), self.file.fusion.intercept / LN_10)
        weights = np.zeros(len(rows.column))
        factors = []
        for member, multiplier in zip(self.file.members, multipliers, strict=True):
            terms, rest = member.weigh(rows)
            factor = rows.sum(terms) + rest
            fused += multiplier * factor
            weights += multiplier.take(rows.row) * terms
            factors.append((factor / LN_10).tolist())

        verdicts = []
        ends = accumulate(np.bincount(rows.row, minlength=len(rows)).tolist(), initial=0)
        for index, (start, end) in enumerate(pairwise(ends)):
            reason = mails[index].failure or self._unfamiliar(known[index], int(rows.length[index]))
            if reason:
                verdicts.append(Verdict.unscored(reason, self.prior))
                continue
            words = self._weightiest(rows.column[start:end], weights[start:end])
            own = [factor[index] for factor in factors]
            verdicts.append(self._verdict(float(fused[index]), own, words))
        return verdicts

    def _unfamiliar(self, known: int, length: int) -> str | None:
        if not length:
            return "no words"
        if not known or known < self.file.least_known_share * length:
            return "the model knows too few of the words: perhaps another language"
        return None

    def _weightiest(self, columns: Integers, weights: Floats) -> dict[str, dict[str, float]]:
        order = weights.argsort(kind="stable")
        shown = {}
        for side, sign, top in (
            ("for", 1, order[: -WORDS_SHOWN - 1 : -1]),
            ("against", -1, order[:WORDS_SHOWN]),
        ):
            shown[side] = {
                self.file.terms[column]: round(weight, 4)
                for column, weight in zip(columns[top].tolist(), weights[top].tolist(), strict=True)
                if sign * weight > 0
            }
        return shown

    def _verdict(
        self, log10_factor: float, members: list[float], words: dict[str, dict[str, float]]
    ) -> Verdict:
        log10_odds = log10_factor + log10(self.prior / (1 - self.prior))
        return Verdict(
            verdict="relevant" if log10_factor >= self.file.log10_threshold else "not-relevant",
            probability=1 / (1 + 10 ** min(-log10_odds, 300)),
            log10_bayes_factor=log10_factor,
            prior=self.prior,
            evidence=jeffreys_grade(log10_factor),
            models=dict(zip(self._member_names, members, strict=True)),
            words=words,
        )


# A worker is sent the model with every task, and decodes it once.
_unpickle_cached = lru_cache(2)(Model)


def _unpickle(data: bytes, prior: float) -> Model:
    return _unpickle_cached(data, prior)


def jeffreys_grade(log10_factor: float) -> str:
    grade = GRADES[bisect_right((0.5, 1, 1.5, 2), abs(log10_factor))]
    return f"{grade}-for" if log10_factor >= 0 else f"{grade}-against"


def check_prior(prior: float) -> None:
    if not 0 < prior < 1:
        raise UsageError(f"the prior {prior:g} is not a share between 0 and 1: for 5%, give 0.05")


def load_model(name_or_path: str, prior: float | None = None) -> Model:
    """A bundled model's name wins over a file of that name, which is reached as ./name."""
    if prior is not None:
        check_prior(prior)
    bundled = name_or_path in BUNDLED
    path = BUNDLED_FOLDER / f"{name_or_path}.model" if bundled else Path(name_or_path)
    try:
        return Model(path.read_bytes(), prior)
    except OSError as error:
        raise UsageError(
            f"cannot read the model {name_or_path}: {error.strerror}; "
            f"give a file made by 'milterd-train fit', or one of {', '.join(BUNDLED)}"
        ) from None
    except UsageError as error:
        raise UsageError(f"{name_or_path}: {error}") from None
