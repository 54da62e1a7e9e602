"""Apple Mail's .emlx: the message's length on a line, the message, then Apple's own notes."""

import re
from collections.abc import Iterator

from milterd.mail.formats import Format, format_of
from milterd.sources.found import Found, Skipped
from milterd.sources.origin import Content, Origin
from milterd.sources.streams import CHUNK_BYTES, Chunks, as_file

_LENGTH = re.compile(rb"\d{1,12} {0,12}\r?\n")
_NOTES = re.compile(rb"\s*(?:<\?xml|\Z)")


def is_emlx(head: bytes) -> bool:
    length = _LENGTH.match(head)
    return length is not None and format_of(head[length.end() :]) is Format.MAIL


def read_emlx(chunks: Chunks, origin: Origin) -> Iterator[Found | Skipped]:
    file = as_file(chunks)
    length = int(file.readline())
    message = Content()
    while piece := file.read(min(CHUNK_BYTES, length - message.size)):
        message.add(piece)
    is_truncated = message.size < length
    if not _NOTES.match(rest := file.read(CHUNK_BYTES)):
        # The length is wrong, as after a change of line ends, and must not cut off any text.
        while rest:
            message.add(rest)
            rest = file.read(CHUNK_BYTES)
    yield origin.found(message)
    if is_truncated:
        yield origin.damaged("truncated: shorter than the length it declares")
    elif origin.name.endswith(".partial.emlx"):
        yield origin.damaged("Apple Mail keeps this message's attachments in separate files")
