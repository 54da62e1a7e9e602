"""RTF to text."""

import re

from striprtf.striprtf import rtf_to_text

from milterd.mail.charsets import to_text
from milterd.mail.documents.collector import Collector

# striprtf skips these groups. Without their names they are read as ordinary text.
_ASIDES = re.compile(
    r"(?<=\{)(?:\\\*\s*)?\\(?:(?:head|foot)er[flr]?|footnote|annotation|shp(?:inst|txt|grp)?)\b"
)
# Pictures are most of a large file, and striprtf would step through them digit by digit.
_HEX_DATA = re.compile(rb"[0-9a-fA-F]{64}[0-9a-fA-F\r\n]{500,}")


def read_rtf(data: bytes, found: Collector) -> None:
    source = _ASIDES.sub(r"\\par ", to_text(_HEX_DATA.sub(b"", data.rstrip(b"\0")), "utf-8"))
    # striprtf's search for links takes cubic time. It skips either group, but searches only one.
    source = source.replace("\\fldinst", "\\fldtype")
    found.text(rtf_to_text(source, errors="replace"))  # type: ignore[no-untyped-call]
    if b"\\objdata" in data:
        found.unread("an object embedded in RTF")
    elif b"\\pict" in data and not found.reading.texts:
        found.unread("only pictures, no text")
