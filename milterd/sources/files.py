"""Tells a file's format by its content and hands it to the right reader."""

from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain

from milterd.sources.found import Found, Skipped
from milterd.sources.mbox import is_mbox, read_mbox
from milterd.sources.origin import Content, Origin
from milterd.sources.streams import chunks_of


def read_file(file: BufferedIOBase, origin: Origin, *, is_named: bool) -> Iterator[Found | Skipped]:
    head = file.read(8192)
    chunks = chain([head], chunks_of(file))
    if is_mbox(head):
        yield from read_mbox(chunks, origin)
    elif head:
        yield origin.found(Content(chunks))
    else:
        yield origin.not_mail("empty")
