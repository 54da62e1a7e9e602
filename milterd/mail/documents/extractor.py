"""Reads the attachments of one message, within one budget."""

from msgspec.structs import replace

from milterd.mail.documents import pool
from milterd.mail.documents.collector import TOO_LONG
from milterd.mail.documents.contents import Budget, Contents, File, Job, Reading
from milterd.mail.documents.layers import READABLE, read_layer
from milterd.mail.formats import Format, format_of
from milterd.mail.message import Unread

MAX_SECONDS_A_FILE = 30
MAX_DEPTH = 8
# Honest files unpack in proportion to their size, so each one earns the message more room.
EXPANSION_RATIO = 100
MAX_EARNED_BYTES = 224 << 20
# Up to this size, plain text is less work than a trip to a worker.
_MAX_BYTES_IN_PROCESS = 1 << 18


class Extractor:
    """For one message and one thread."""

    def __init__(self, budget: Budget | None = None) -> None:
        self._budget = budget or Budget()
        self._earned = 0

    def extract(self, name: str, content_type: str, data: bytes) -> Contents:
        """Never raises: whatever is not read is listed in `unread`."""
        earned = min(len(data) * EXPANSION_RATIO, MAX_EARNED_BYTES - self._earned)
        self._earned += earned
        self._budget.unpacked_bytes += earned
        contents = Contents()
        name = (name or content_type).encode(errors="replace").decode()
        self._gather(File(name, data, content_type == "text/html"), contents, 0)
        return contents

    def _gather(self, file: File, contents: Contents, depth: int) -> None:
        reading = self._read(file, depth)
        self._budget.seconds -= reading.seconds
        self._budget.unpacked_bytes -= reading.unpacked_bytes
        self._budget.characters -= sum(map(len, reading.texts))
        self._budget.files -= 1 + len(reading.unread) + len(reading.messages)
        contents.texts += reading.texts
        contents.messages += reading.messages
        contents.unread += reading.unread
        for inner in reading.files:
            self._gather(inner, contents, depth + 1)

    def _read(self, file: File, depth: int) -> Reading:
        if not file.data:
            return Reading()
        budget = self._budget
        kind = Format.HTML if file.is_html else format_of(file.data)
        if kind not in READABLE:
            reason = kind.value
        elif depth > MAX_DEPTH:
            reason = f"inside more than {MAX_DEPTH} archives"
        elif budget.files <= 0:
            reason = "past the limit on the number of files"
        elif budget.characters <= 0:
            reason = TOO_LONG
        elif kind in (Format.TEXT, Format.MAIL) and len(file.data) <= _MAX_BYTES_IN_PROCESS:
            return read_layer(Job(file, budget))
        elif budget.seconds <= 0:
            reason = "past the time limit for one message"
        else:
            seconds = min(budget.seconds, MAX_SECONDS_A_FILE)
            return pool.shared.run(Job(file, replace(budget, seconds=seconds)))
        return Reading(unread=[Unread(file.name, reason)])
