"""The records that review adds to the chain: a released format, so add fields and change none.

Only `Clearance` is about an arrival, and so erased by a purge. The others hold nothing from mail.
"""

from msgspec import Struct

from milterd.store.records import Body


class Counsel(Body):
    """Addresses and @domains whose mail may be privileged. The last list stands."""

    kind = "counsel"
    addresses: list[str]
    user: str


class Clearance(Body):
    """A finding that mail which was set aside is not privileged, or its withdrawal."""

    kind = "clearance"
    cleared: bool
    reviewer: str


class Census(Struct):
    """Where review stands. Duplicates count once, and the first six add up to all messages."""

    relevant: int
    not_relevant: int
    undecided: int
    unread: int
    withheld: int
    """Privileged, or set aside as possibly so."""
    refused: int
    arrivals: int

    @property
    def messages(self) -> int:
        return self.relevant + self.not_relevant + self.unsettled + self.withheld + self.refused

    @property
    def unsettled(self) -> int:
        """The mail that a validation samples."""
        return self.unread + self.undecided


class Validation(Body, kw_only=True):
    """The draw of a sample. The model is frozen until a `Conclusion` follows."""

    kind = "validation"
    user: str
    seed: str
    seed_was_given: bool
    confidence: float
    target: float
    census: Census
    models: dict[str, int]
    """How many messages each model had scored last, by its SHA-256."""
    checkpoint: str
    population_sha256: str
    sample: list[int]


class Conclusion(Body, kw_only=True):
    """The end of a validation, with the labels that its sample had then."""

    kind = "conclusion"
    validation: int
    user: str
    abandoned: bool
    relevant: int
    not_relevant: int
    unresolved: int
    """Undecided, privileged, purged or, if abandoned, never labelled."""
    rescored: bool
    """Whether the sample was scored anew in spite of the freeze."""
