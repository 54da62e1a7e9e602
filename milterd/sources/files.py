"""Tells a file's format by its content and hands it to the right reader.

Whatever goes wrong in a file, or in one member of an archive, ends only that file or member, and
is reported as a damaged `Skipped` after the mail that was read from it.
"""

from collections.abc import Iterator
from io import BufferedReader
from itertools import chain

from milterd.mail.formats import HEAD_BYTES, Format, format_of
from milterd.sources import emlx, mbox
from milterd.sources.found import Found, Skipped
from milterd.sources.origin import Content, Origin
from milterd.sources.streams import Allowance, Chunks, ExpansionError, chunks_of, take

MAX_ARCHIVE_DEPTH = 8

_COMPRESSED = (Format.GZIP, Format.BZIP2, Format.XZ)
_CONTAINERS = (*_COMPRESSED, Format.TAR, Format.ZIP, Format.COMPOUND, Format.PST)
_MAY_HOLD_MAIL = (Format.OTHER_ARCHIVE, Format.OTHER_MAILBOX, Format.ENCRYPTED)
_MAIL_SUFFIXES = (".eml", ".emlx", ".mbox", ".mbx", ".msg", ".pst", ".ost")
_TEXTS = (Format.TEXT, Format.HTML)


def read_file(file: BufferedReader, origin: Origin, *, is_named: bool) -> Iterator[Found | Skipped]:
    """`is_named` says that the user gave this very file, so any text in it is meant as mail."""
    try:
        yield from _read(chunks_of(file), origin, Allowance(), 0, is_named, file)
    except ExpansionError:
        yield origin.damaged("unpacks to far more than its size, like an archive bomb")


def _read(
    chunks: Chunks,
    origin: Origin,
    allowance: Allowance,
    depth: int,
    is_named: bool = False,
    on_disk: BufferedReader | None = None,
) -> Iterator[Found | Skipped]:
    try:
        head = take(chunks, HEAD_BYTES)
        chunks = chain([head], chunks)
        kind = format_of(head)
        if kind not in _CONTAINERS:
            yield from _read_plain(kind, head, chunks, origin, is_named)
        elif depth >= MAX_ARCHIVE_DEPTH:
            yield origin.damaged(f"lies inside more than {MAX_ARCHIVE_DEPTH} archives")
        else:
            from milterd.sources import archives  # Slow to import, and most runs meet none.

            chunks = chunks if depth else allowance.earning(chunks)
            for entry in archives.unpack(kind, chunks, origin, allowance, on_disk):
                if isinstance(entry, archives.Member):
                    is_meant = is_named and kind in _COMPRESSED
                    yield from _read(entry.chunks, entry.origin, allowance, depth + 1, is_meant)
                else:
                    yield entry
    except ExpansionError:
        raise
    except Exception as error:  # noqa: BLE001 - each unpacker has its own family of errors.
        yield origin.unreadable(error)


def _read_plain(
    kind: Format, head: bytes, chunks: Chunks, origin: Origin, is_named: bool
) -> Iterator[Found | Skipped]:
    if not head:
        yield origin.not_mail("empty")
    elif mbox.is_mbox(head):
        yield from mbox.read_mbox(chunks, origin)
    elif mbox.is_resaved_mbox(head):
        yield from mbox.read_resaved_mbox(chunks, origin)
    elif emlx.is_emlx(head):
        yield from emlx.read_emlx(chunks, origin)
    elif kind is Format.MAIL or (kind in _TEXTS and _is_meant_as_mail(origin, is_named)):
        yield origin.found(Content(chunks))
    elif kind in _MAY_HOLD_MAIL:
        yield origin.damaged(kind.value)
    elif origin.name.lower().endswith(_MAIL_SUFFIXES) and not origin.name.startswith("._"):
        yield origin.damaged(f"named as mail, but is {kind.value}")
    else:
        yield origin.not_mail(kind.value)


def _is_meant_as_mail(origin: Origin, is_named: bool) -> bool:
    return is_named or origin.name.lower().endswith((".eml", ".txt"))
