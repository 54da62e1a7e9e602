"""What reading a message yields."""

from msgspec import Struct

from milterd.mail.headers import Headers


class Unread(Struct, frozen=True):
    """A part whose text is missing from the score."""

    part: str
    reason: str


class Attachment(Struct, frozen=True):
    name: str
    content_type: str
    size: int


class JournalEnvelope(Struct, frozen=True):
    """What an Exchange journal report says about the message that it wraps."""

    sender: str
    recipients: list[str]
    bcc: list[str]


class Mail(Struct):
    headers: Headers
    """For a journal report, those of the original."""
    subject: str
    body: str
    """Every text part, nested message and readable attachment."""
    shown_body: str | None = None
    """The same without hidden HTML text, if there is enough of that to drown the rest."""
    attachments: list[Attachment] = []
    unread: list[Unread] = []
    journal: JournalEnvelope | None = None
    report_headers: Headers | None = None
    """A journal report's own, since `headers` are then those of the original."""
    failure: str | None = None
    """Why the message as a whole must not be scored."""
    is_broken: bool = False
    """Reading stopped short, so `body` is empty."""

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"
