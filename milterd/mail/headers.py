"""A header block, split at once and decoded only as far as it is asked for.

`email` decodes words, parameters and dates. It does not split the block: it is several
times slower at that, and cannot give back the exact bytes of a field.
"""

import re
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime

from milterd.mail.charsets import to_text

FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)(?:\n|\Z)")
_BLOCK = re.compile(
    rb"(?:From .*\n)?((?:[!-9;-~]++[ \t]*+:.*+(?:\n[ \t].*+)*(?:\n|\Z))*)(?:\r?\n)?"
)
_ADDRESS = re.compile(r"(?<![\w.+=#$%&*/~!?'-])'?([\w.+=#$%&*/~!?'-]++@[\w-]+(?:\.[\w-]+)*)")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s+(?==\?))?){1,200}")


def locate(raw: bytes, start: int = 0, end: int | None = None) -> tuple[int, int, int]:
    """Where the header fields start and end, and where the body starts."""
    block = _BLOCK.match(raw, start, len(raw) if end is None else end)
    assert block is not None  # Every piece of the pattern is optional.
    return block.start(1), block.end(1), block.end()


class Headers:
    """Names are asked for in lower case. A missing field reads as empty."""

    def __init__(self, block: bytes = b"") -> None:
        self.block = block
        self._lower = b"\n" + block.lower()

    def __contains__(self, name: str) -> bool:
        return bool(self.raw(name))

    def raw(self, name: str) -> list[bytes]:
        """Every value of the field, as written."""
        values = []
        wanted = b"\n" + name.encode()
        position = self._lower.find(wanted)
        while position >= 0:
            field = FIELD.match(self.block, position)
            if field and len(field[1]) == len(name):
                values.append(field[2].strip())
            position = self._lower.find(wanted, position + 1)
        return values

    def get(self, name: str) -> str:
        """The field as one line of text; repeated fields are joined, so that none hides."""
        values = self.raw(name)
        return decode_words(_unfold(b" ".join(values))) if values else ""

    def addresses(self, *names: str) -> list[str]:
        """The addresses in these fields, in lower case.

        `email` finds none at all once a list is malformed, as by Outlook's semicolons, and a
        missed address is mail that is not captured or not purged.
        """
        text = " ".join([to_text(value) for name in names for value in self.raw(name)])
        return list(dict.fromkeys(_ADDRESS.findall(text.lower())))

    @property
    def date(self) -> datetime | None:
        try:
            date = parsedate_to_datetime(self.get("date"))
            return (date if date.tzinfo else date.replace(tzinfo=UTC)).astimezone(UTC)
        except (ValueError, OverflowError):
            return None


def _unfold(value: bytes) -> str:
    return " ".join(to_text(value).split())


def decode_words(text: str) -> str:
    """Decodes RFC 2047 words. A damaged one stays as it was written."""
    return _ENCODED_WORDS.sub(_decode_run, text) if "=?" in text else text


def _decode_run(run: re.Match[str]) -> str:
    try:
        pieces = decode_header(run[0])
    except HeaderParseError:
        return run[0]
    return "".join(
        piece if isinstance(piece, str) else to_text(piece, charset and charset.partition("*")[0])
        for piece, charset in pieces
    )
