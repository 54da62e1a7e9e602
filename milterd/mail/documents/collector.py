"""Gathers what a parser finds in one file, and holds it to the message's budget."""

from typing import IO

from milterd.mail.documents.contents import Budget, File, Reading, UnreadableError
from milterd.mail.formats import HEAD_BYTES, Format, format_of
from milterd.mail.message import Unread

TOO_LARGE = "unpacks to more than the size limit"
TOO_LONG = "text past the limit on length"


class Collector:
    def __init__(self, name: str, budget: Budget) -> None:
        self.name = name
        self.reading = Reading()
        self.bytes_left = budget.unpacked_bytes
        self._characters_left = budget.characters
        self._files_left = budget.files

    def text(self, text: str) -> None:
        """Raises at the limit, having kept what fits."""
        if not text or text.isspace():
            return
        # Some formats store text as UTF-16 code units, which may or may not pair up.
        units = text[: self._characters_left].encode("utf-16-le", "surrogatepass")
        if kept := units.decode("utf-16-le", "replace"):
            self.reading.texts.append(kept)
        self._characters_left -= len(text)
        if self._characters_left < 0:
            raise UnreadableError(TOO_LONG)

    def message(self, raw: bytes) -> None:
        self.reading.messages.append(raw)

    def unread(self, reason: str, member: str = "") -> None:
        self.reading.unread.append(Unread(self._name_of(member), reason))

    def count_file(self) -> None:
        self._files_left -= 1
        if self._files_left < 0:
            raise UnreadableError("past the limit on the number of files")

    def member(self, name: str, stream: IO[bytes], declared_size: int = 0) -> None:
        """Unpacks a file inside this one, unless its first bytes show that to be pointless."""
        data = stream.read(HEAD_BYTES)
        if not data:
            return
        if (kind := format_of(data)) in (Format.UNKNOWN, Format.PICTURE, Format.RECORDING):
            self.unread(kind.value, name)
            return
        if declared_size > self.bytes_left:
            self.unread(TOO_LARGE, name)
            return
        data += stream.read(max(0, self.bytes_left + 1 - len(data)))
        if len(data) > self.bytes_left:
            self.unread(TOO_LARGE, name)
            return
        self.bytes_left -= len(data)
        self.reading.unpacked_bytes += len(data)
        self.reading.files.append(File(self._name_of(name), data))

    def _name_of(self, member: str) -> str:
        return f"{self.name}/{member[-200:]}" if member else self.name
