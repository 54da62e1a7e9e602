"""Unwraps Exchange journal reports.

Anyone can forge a report, so only lines that are nothing but envelope are kept out of the text.
"""

import re

from milterd.mail.charsets import to_text
from milterd.mail.message import JournalEnvelope
from milterd.mail.mime import Part

_ADDRESS = r"<?([^\s<>,@]{1,64}@[\w.-]{1,255})>?"
_ADDRESS_LINE = re.compile(
    rf"(sender|on-behalf-of|to|cc|bcc|recipient):[ \t]*{_ADDRESS}"
    rf"(?:,[ \t]*(?:expanded|forwarded):[ \t]*{_ADDRESS})?",
    re.IGNORECASE,
)


def unwrap(report: Part) -> tuple[Part, Part] | None:
    """The envelope and the part that holds the original, if this is a journal report."""
    if report.media_type != "multipart/mixed" or "x-ms-journal-report" not in report.headers:
        return None
    if (boundary := report.boundary()) is None:
        return None
    parts = (Part(report.data, a, b) for is_part, a, b in report.sections(boundary) if is_part)
    envelope, holder = next(parts, None), next(parts, None)
    if not envelope or not holder or envelope.media_type != "text/plain":
        return None
    return (envelope, holder) if holder.media_type == "message/rfc822" else None


def original_bytes(raw: bytes) -> bytes | None:
    parts = unwrap(Part(raw, 0, len(raw)))
    return parts[1].payload() if parts else None


def read_envelope(part: Part, known_lines: set[str]) -> tuple[JournalEnvelope, str]:
    """The envelope, and whatever else its text says. `known_lines` only repeat the original."""
    sender, recipients, bcc, remarks = "", [], [], []
    for line in to_text(part.payload(), part.parameter("charset")).splitlines():
        entry = _ADDRESS_LINE.fullmatch(line.strip())
        if entry is None:
            if " ".join(line.lower().split()) not in known_lines:
                remarks.append(line)
            continue
        role, address, through = entry[1].lower(), entry[2].lower(), entry[3]
        if role in ("sender", "on-behalf-of"):
            sender = address if role == "sender" else sender or address
            continue
        recipients += [address, through.lower()] if through else [address]
        if role == "bcc":
            bcc.append(address)
    return JournalEnvelope(sender, list(dict.fromkeys(recipients)), bcc), "\n".join(remarks)
