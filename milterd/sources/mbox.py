"""Splits an mbox of any variant, holding one message at a time.

A file does not say which variant it is, so each message is judged alone. A Content-Length counts
if the next separator, or the end of the file, lies exactly where it points. Otherwise the message
runs to the next line that has the whole form of a separator, not merely its first word.
"""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from itertools import count

from milterd.sources.custodians import vault_account
from milterd.sources.found import MAX_MESSAGE_BYTES, Found
from milterd.sources.origin import Content, Origin
from milterd.sources.streams import Chunks

_FIELD = rb"[!-9;-~]{1,100}[ \t]{0,9}:"
_DATED = (
    rb'(?:"[^"\n]{0,200}"\S{0,200}|\S{0,400}(?: at \S{1,200})?) {1,9}'
    rb"\w{3} \w{3} [ \d]?\d [ \d]?\d:\d\d[ :\w+-]{0,20} \d{4}.{0,80}\n"
)
# Thunderbird and Google Vault may leave the date out, and scripts spell it as they please.
_LOOSE = rb"(?:-|MAILER-DAEMON|[^\s@]{0,200}@\S{0,200})?(?: .{0,80}\d:\d\d.{0,40}| {0,9}\r?)\n"
_FROM_LINE = rb"From (?:%b(?=%b|>From |\r?\n)|%b(?=%b))" % (_DATED, _FIELD, _LOOSE, _FIELD)
_LOOKAHEAD = 2048  # More than any of the patterns above can span.

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:%b|From .*\n(?=%b))" % (_FROM_LINE, _FIELD))
_SEPARATOR = re.compile(rb"\n" + _FROM_LINE)
_AFTER_BODY = re.compile(rb"(?:\r?\n){0,2}(?:(?<=\n)(?P<next>)%b|\Z)" % _FROM_LINE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d{1,12})[ \t]*\r?\n", re.IGNORECASE)
_QUOTED = re.compile(rb"^>(>*From )", re.MULTILINE)
_MAX_HEADER_BYTES = 1 << 18
_PIECE_BYTES = 1 << 20
_UTF16_MARKS = (BOM_UTF16_LE, BOM_UTF16_BE)


def is_mbox(head: bytes) -> bool:
    return _OPENING.match(head) is not None


def read_mbox(chunks: Chunks, origin: Origin) -> Iterator[Found]:
    """A file with only one message is given whole, so that its hash is the file's."""
    mailbox = _Mailbox(chunks)
    origin = origin.held_by(vault_account(origin.name))
    for number in count(1):
        place = origin.inside(str(number))
        stored = Content() if number == 1 else None
        message = mailbox.take_message(stored)
        is_last = not mailbox.unread
        if stored and is_last:
            # The identity is the one it will have once more mail is appended.
            yield origin.found(stored, place.identity(message))
        else:
            yield place.found(message)
        if is_last:
            return


def is_resaved_mbox(head: bytes) -> bool:
    """Whether it is an mbox in UTF-16, or with the bare CR of classic Mac OS."""
    is_resaved = head.startswith(_UTF16_MARKS) or b"\n" not in head
    return is_resaved and is_mbox(_restored(head))


def read_resaved_mbox(chunks: Chunks, origin: Origin) -> Iterator[Found]:
    """Its messages are not the file's own bytes, so they are marked as converted."""
    stored = Content(chunks)
    restored = _restored(stored.raw or b"")
    if _SEPARATOR.search(restored, len(restored) - len(restored.lstrip())):
        yield from read_mbox(iter([restored]), origin.converted("mbox", stored.hash.hexdigest()))
    else:
        yield origin.found(stored)


def _restored(data: bytes) -> bytes:
    if data.startswith(_UTF16_MARKS):
        return data.decode("utf-16", "replace").encode()
    return data.replace(b"\r", b"\n")


class _Mailbox:
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self.unread = bytearray()

    def take_message(self, stored: Content | None) -> Content:
        """The next message as it was delivered. `stored` receives it as it lies in the file."""
        while not (opening := _OPENING.match(self.unread)) and self._read_more():
            pass
        self._take(opening.end() if opening else 0, stored)
        end = self._declared_end()
        # Of the variants with a Content-Length, mboxcl quotes and mboxcl2 does not.
        is_quoted = end is None or self.unread.find(b"\nFrom ", 0, end[0]) < 0
        message = Content()
        for piece in self._pieces(end, stored):
            message.add(_QUOTED.sub(rb"\1", piece) if is_quoted and b">From " in piece else piece)
        return message

    def _pieces(self, end: tuple[int, int] | None, stored: Content | None) -> Chunks:
        searched = 0
        while end is None:
            if separator := _SEPARATOR.search(self.unread, searched):
                end = self._without_padding(separator.start() + 1)
                break
            searched = max(0, len(self.unread) - _LOOKAHEAD)
            if searched > _PIECE_BYTES:
                # Cut before a line end, so that quoting and padding stay in one piece.
                cut = self.unread.rfind(b"\n", 0, searched - 2)
                yield self._take(cut if cut > 0 else searched - 2, stored)
                searched = 0
            if not self._read_more():
                end = self._without_padding(len(self.unread))
        yield self._take(end[0], stored)
        self._take(end[1] - end[0], stored)

    def _declared_end(self) -> tuple[int, int] | None:
        """By Content-Length: where this message ends, and where the next one starts."""
        while not (blank := _BLANK_LINE.search(self.unread, 0, _MAX_HEADER_BYTES)):
            if len(self.unread) >= _MAX_HEADER_BYTES or not self._read_more():
                return None
        header = b"\n" + self.unread[: blank.end()]
        length = _CONTENT_LENGTH.search(header)
        if not length or int(length[1]) > MAX_MESSAGE_BYTES or _SEPARATOR.search(header):
            return None
        end = blank.end() + int(length[1])
        while len(self.unread) < end + _LOOKAHEAD and self._read_more():
            pass
        after = _AFTER_BODY.match(self.unread, end) if end <= len(self.unread) else None
        return after and (end, after.end() if after["next"] is None else after.start("next"))

    def _without_padding(self, end: int) -> tuple[int, int]:
        """The blank line before a separator belongs to the mailbox, not to the message."""
        for padding in (b"\n", b"\r\n"):
            if self.unread.endswith(b"\n" + padding, 0, end):
                return end - len(padding), end
        return end, end

    def _take(self, size: int, stored: Content | None) -> bytes:
        piece = bytes(memoryview(self.unread)[:size])
        del self.unread[:size]
        if stored:
            stored.add(piece)
        return piece

    def _read_more(self) -> bool:
        chunk = next(self._chunks, b"")
        self.unread += chunk
        return bool(chunk)
