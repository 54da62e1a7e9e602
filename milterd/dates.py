"""Dates as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from milterd.errors import UsageError

_SPELLINGS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def parse_date(text: str) -> datetime:
    """In UTC unless it says otherwise. A date that could be either of two is refused."""
    with suppress(ValueError):
        date = datetime.fromisoformat(text.strip())
        return date if date.tzinfo else date.replace(tzinfo=UTC)
    pieces = " ".join(re.findall(r"\d+|\b[^\W\d]+", text))
    readings = set()
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            readings.add(datetime.strptime(pieces, spelling).replace(tzinfo=UTC))
    if len(readings) == 1:
        return readings.pop()
    problem = "could be day or month first" if readings else "is not a date"
    raise UsageError(f"'{text}' {problem}; write it as YYYY-MM-DD")
