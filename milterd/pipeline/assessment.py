"""Reads and scores. It writes nothing, so it can run in any process on any machine."""

from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import asdict

from milterd import __version__
from milterd.mail import Mail, read_mail
from milterd.pipeline.addresses import ADDRESS_FIELDS, Custodians, everyone_in
from milterd.scoring import Model, Verdict
from milterd.store.records import Arrival, Journal, Score

_SLICE = 1 << 20


class Assessment(Struct, array_like=True):
    score: Score
    journal: Journal | None = None
    custodians: list[str] | None = None
    """Those whom the message involves, if capture is limited to some."""
    failed_stage: str | None = None


class Assessor(Struct, frozen=True):
    model: Model
    custodians: Custodians | None = None

    def __call__(self, messages: Sequence[tuple[bytes, Arrival | None]]) -> list[Assessment]:
        return self.assess([(read_mail(raw), arrival) for raw, arrival in messages])

    def assess(self, read: Sequence[tuple[Mail, Arrival | None]]) -> list[Assessment]:
        verdicts = self._score([mail for mail, _ in read])
        return [
            self._assessment(mail, verdict, arrival)
            for (mail, arrival), verdict in zip(read, verdicts, strict=True)
        ]

    def _score(self, mails: list[Mail]) -> list[Verdict | Exception]:
        try:
            return list(self.model.score(mails))
        except Exception as error:  # noqa: BLE001 - one message must not stop the others.
            if len(mails) == 1:
                return [error]
            return [self._score([mail])[0] for mail in mails]

    def _assessment(
        self, mail: Mail, verdict: Verdict | Exception, arrival: Arrival | None
    ) -> Assessment:
        failed_stage = "read" if mail.is_broken else None
        if isinstance(verdict, Exception):
            reason = f"could not be scored ({type(verdict).__name__})"
            verdict, failed_stage = Verdict.unscored(reason, self.model.prior), "score"
        score = Score(
            **asdict(verdict),
            unread=[asdict(unread) for unread in mail.unread],
            model=self.model.name,
            model_sha256=self.model.sha256,
            text_sha256=_text_hash(mail),
            version=__version__,
        )
        involved = None
        if self.custodians and arrival:
            addresses = everyone_in(arrival, mail.headers, mail.journal)
            if mail.report_headers:  # Or dressing mail up as a report would hide it from capture.
                addresses += mail.report_headers.addresses(*ADDRESS_FIELDS)
            involved = self.custodians.among(addresses)
        journal = Journal(**asdict(mail.journal)) if mail.journal else None
        return Assessment(score, journal, involved, failed_stage)


def _text_hash(mail: Mail) -> str:
    """The SHA-256 of `mail.text` in UTF-8, without making two more copies of a large text."""
    digest = sha256(f"{mail.subject}\n".encode(errors="replace"))
    for start in range(0, len(mail.body), _SLICE):
        digest.update(mail.body[start : start + _SLICE].encode(errors="replace"))
    return digest.hexdigest()
