"""What the index keeps of one message. It writes nothing, so it runs in any process."""

import re
from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct, json

from milterd.mail import Mail, read_mail
from milterd.mail.headers import locate
from milterd.pipeline.addresses import everyone_in
from milterd.pipeline.captured import date_of
from milterd.review.search import spaced
from milterd.store import Capture

_SHOWN = 240
_REPLY_MARKS = re.compile(r"^(?:(?:re|fwd?|aw|wg)\s?:\s?)+")
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")
_QUOTED_FIELD = re.compile(r"\n[> \t]*+(?:From:|To:|C[cC]:|cc:|On ).*+(?:\n[ \t].*+)*")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+")


class Entry(Struct):
    key: str
    """Shared by duplicates: the same people, date, text and attachments."""
    text_key: str
    message_id: str | None
    thread: str | None
    topic: str | None
    date: str | None
    sender: str
    subject: str
    preview: str
    addresses: set[str]
    quoted_addresses: set[str]
    """From the headers of mail that this one forwards or quotes."""
    people: str
    words: str


def read_entries(messages: Sequence[tuple[Capture, bytes]]) -> list[Entry]:
    return [_entry(capture, raw, read_mail(raw)) for capture, raw in messages]


def _entry(capture: Capture, raw: bytes, mail: Mail) -> Entry:
    headers, arrival = mail.headers, capture.arrival
    # Two messages that read alike may still differ in what could not be read.
    unread = sha256(raw[locate(raw)[2] :]).hexdigest() if mail.unread or mail.failure else None
    text = sha256(" ".join(mail.text.split()).encode(errors="replace")).hexdigest()
    text_key = _key(text, unread, arrival.refused and arrival.sha256)
    people = " ".join(headers.get(name) for name in ("from", "to", "cc"))
    files = [(attachment.name, attachment.size) for attachment in mail.attachments]
    message_id = headers.get("message-id")[:_SHOWN] or None
    ancestor = _MESSAGE_ID.search(headers.get("references") + headers.get("in-reply-to"))
    date = date_of(capture, headers)
    journal = arrival.journal or mail.journal
    addresses = {address.lower() for address in everyone_in(arrival, headers, journal)}
    return Entry(
        key=_key(text_key, people, headers.date or message_id, files),
        text_key=text_key,
        message_id=message_id,
        thread=ancestor[0][:_SHOWN] if ancestor else message_id,
        topic=_REPLY_MARKS.sub("", mail.subject[:_SHOWN].casefold()) or None,
        date=date.isoformat(timespec="seconds") if date else None,
        sender=headers.get("from")[:_SHOWN] or arrival.sender or "",
        subject=mail.subject[:_SHOWN],
        preview=" ".join(mail.body[: 4 * _SHOWN].split())[:_SHOWN],
        addresses=addresses - {""},
        quoted_addresses=_quoted_addresses(mail, raw),
        people=spaced(f"{people} {headers.get('bcc')}"),
        words=spaced("\n".join([mail.text, *(name for name, _ in files)])),
    )


def _key(*parts: object) -> str:
    return sha256(json.encode(parts)).hexdigest()[:32]


def _quoted_addresses(mail: Mail, raw: bytes) -> set[str]:
    # The text of an attached message lacks its headers.
    attached = raw.decode("latin-1") if b"message/rfc822" in raw.lower() else ""
    fields = _QUOTED_FIELD.findall(f"\n{mail.body}\n{attached}")
    return set(_ADDRESS.findall(" ".join(fields).lower()))
