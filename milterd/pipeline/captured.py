"""Captures as people ask about them: by date, by address, and as one flat object."""

from datetime import datetime
from typing import Any

from msgspec.structs import asdict

from milterd.mail import HEADER_BYTES, read_headers
from milterd.mail.headers import Headers
from milterd.store import Capture, Store
from milterd.store.records import Score

_REFUSAL: dict[str, Any] = {
    **dict.fromkeys(Score.__struct_fields__),
    "verdict": "unscored",
    "reason": "refused: larger than the limit",
    "models": {},
    "words": {},
    "unread": [],
}


def headers_of(store: Store, capture: Capture) -> Headers:
    if capture.arrival.refused:
        return Headers()
    return read_headers(store.content(capture.arrival.sha256, HEADER_BYTES))


def date_of(capture: Capture, headers: Headers) -> datetime | None:
    """The milter saw for itself when its mail was sent. For other mail there is only its word."""
    if capture.arrival.route != "milter":
        return headers.date
    first = capture.arrival.first_capture
    return datetime.fromisoformat(first.time if first else capture.time)


def flatten(capture: Capture, headers: Headers) -> dict[str, Any]:
    return {
        "id": capture.id,
        "time": capture.time,
        **asdict(capture.arrival),
        **(asdict(capture.score) if capture.score else _REFUSAL),
        "label": capture.label and capture.label.value,
        "date": date_of(capture, headers),
        "from": headers.get("from"),
        "subject": headers.get("subject"),
        "message_id": headers.get("message-id"),
    }
