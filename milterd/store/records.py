"""The kinds of record. Their fields are a released format: add to them, never change them."""

from typing import ClassVar, Literal

from msgspec import Struct

Route = Literal["milter", "watch", "replay"]
LabelValue = Literal["relevant", "not-relevant", "undecided", "privileged"]


class Body(Struct, omit_defaults=True):
    """What a record says. It is stored as JSON."""

    kind: ClassVar[str]


class Created(Body):
    """The first record. It makes every store's chain its own."""

    kind = "created"
    store: str
    host: str


class Journal(Struct):
    """The envelope that a journal report claims, which anyone could have written."""

    sender: str
    recipients: list[str]
    bcc: list[str]


class FirstCapture(Struct):
    """Where an arrival that was copied from another store was first recorded."""

    store: str
    host: str
    id: int
    time: str


class Arrival(Body, kw_only=True):
    kind = "arrival"
    route: Route
    sha256: str
    size: int
    refused: bool = False
    """Too large: only this record was kept."""
    sender: str | None = None
    recipients: list[str] = []
    client: str | None = None
    queue_id: str | None = None
    source: str | None = None
    position: str | None = None
    custodian: str | None = None
    converted_from: str | None = None
    container_sha256: str | None = None
    journal: Journal | None = None
    first_capture: FirstCapture | None = None


class Score(Body):
    kind = "score"
    verdict: str
    reason: str | None
    probability: float | None
    log10_bayes_factor: float | None
    prior: float
    evidence: str | None
    models: dict[str, float]
    words: dict[str, dict[str, float]]
    unread: list[dict[str, str]]
    model: str
    model_sha256: str
    text_sha256: str
    version: str


class KeptModel(Body):
    kind = "model"
    name: str
    sha256: str


class Label(Body):
    """A reviewer's judgement. The last one about an arrival stands; None withdraws it."""

    kind = "label"
    value: LabelValue | None
    reviewer: str


class Hold(Body):
    kind = "hold"
    reason: str
    user: str


class Release(Body):
    kind = "release"
    hold: int
    user: str


class Purge(Body):
    """A tombstone. It names no address, which would undo the purge."""

    kind = "purge"
    arrivals: list[int]
    reason: str
    user: str
