"""Opens containers. Members are streamed, and are never unpacked under their own names."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader
from tempfile import TemporaryFile
from typing import IO, cast

from msgspec import Struct

from milterd.mail.formats import Format, is_office_package
from milterd.sources.custodians import maildir_owner
from milterd.sources.found import Found, Skipped
from milterd.sources.maildir import UNDELIVERED
from milterd.sources.origin import Origin
from milterd.sources.streams import Allowance, Chunks, as_file, chunks_of

# An empty member still takes time, and disk space is dearer than time.
_COST_OF_A_MEMBER = 4096
_COST_OF_A_BYTE_ON_DISK = 10

# Folders named "new" are common, so there the file's name must be a Maildir's too.
_MAILDIR_MESSAGE = re.compile(r"(?P<folder>(?:.*/)?)(?:cur/|new/\d{9,}\.)[^/]+\Z")

_DECOMPRESSORS: dict[Format, Callable[[BufferedReader], BufferedIOBase]] = {
    Format.GZIP: lambda file: gzip.GzipFile(fileobj=file),
    Format.BZIP2: bz2.BZ2File,
    Format.XZ: lzma.LZMAFile,
}


class Member(Struct):
    """A file in an archive, to be read before the next one is asked for."""

    chunks: Chunks
    origin: Origin


def unpack(
    kind: Format,
    chunks: Chunks,
    origin: Origin,
    allowance: Allowance,
    on_disk: BufferedReader | None,
) -> Iterator[Member | Found | Skipped]:
    if kind in _DECOMPRESSORS:
        yield Member(allowance.spending(chunks_of(_DECOMPRESSORS[kind](as_file(chunks)))), origin)
    elif kind is Format.TAR:
        yield from _tar_members(chunks, origin, allowance)
    else:
        with _seekable(chunks, allowance, on_disk) as file:
            if kind is Format.ZIP:
                yield from _zip_members(file, origin, allowance)
            else:
                from milterd.sources import outlook

                read = outlook.read_pst if kind is Format.PST else outlook.read_msg
                yield from read(file, origin)


@contextmanager
def _seekable(
    chunks: Chunks, allowance: Allowance, on_disk: BufferedReader | None
) -> Iterator[IO[bytes]]:
    if on_disk and on_disk.seekable():
        allowance.earn(on_disk.seek(0, 2))
        on_disk.seek(0)
        yield on_disk
        return
    with TemporaryFile() as copy:  # It has no name, so no mail is left behind by a crash.
        for chunk in chunks:
            allowance.spend(len(chunk) * _COST_OF_A_BYTE_ON_DISK)
            copy.write(chunk)
        copy.seek(0)
        yield copy


def _zip_members(
    file: IO[bytes], origin: Origin, allowance: Allowance
) -> Iterator[Member | Skipped]:
    if not zipfile.is_zipfile(file):
        yield origin.damaged("a zip archive that is truncated, or one piece of a split one")
        return
    with zipfile.ZipFile(file) as archive:
        if is_office_package(archive.namelist()):
            yield origin.not_mail(Format.COMPOUND.value)
            return
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        if not entries:
            yield origin.not_mail("an empty archive")
        places = _Places(origin)
        for entry in sorted(entries, key=lambda entry: entry.filename):
            allowance.spend(_COST_OF_A_MEMBER)
            place = places.of(entry.filename)
            if places.is_undelivered(entry.filename):
                yield place.not_mail(UNDELIVERED)
            elif entry.flag_bits & 1:
                yield place.damaged("encrypted; unpack it with its password first")
            elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # Python lacks the other methods, or cannot bound the memory that they take.
                yield place.damaged("packed by a method other than deflate; unpack it first")
            else:
                yield Member(allowance.spending(_zip_chunks(archive, entry)), place)


def _zip_chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Chunks:
    with archive.open(entry) as member:
        yield from chunks_of(cast(BufferedIOBase, member))


def _tar_members(
    chunks: Chunks, origin: Origin, allowance: Allowance
) -> Iterator[Member | Skipped]:
    places = _Places(origin)
    file = as_file(chunks)
    with tarfile.open(fileobj=file, mode="r|") as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # Or it remembers them all.
            allowance.spend(_COST_OF_A_MEMBER)
            if entry.isfile() and places.is_undelivered(entry.name):
                yield places.of(entry.name).not_mail(UNDELIVERED)
            elif entry.isfile():
                member = cast(BufferedIOBase, archive.extractfile(entry))
                yield Member(allowance.spending(chunks_of(member)), places.of(entry.name))
            elif not entry.isdir():
                yield places.of(entry.name).not_mail("a link, pipe or device")
        # tarfile takes a damaged or missing header for the end, which is really marked by zeros.
        ending = archive.fileobj.read(tarfile.BLOCKSIZE)
    if not ending or any(ending) or any(any(chunk) for chunk in chunks_of(file)):
        yield origin.damaged("a tar archive that is truncated or damaged part of the way through")
    elif not places.seen:
        yield origin.not_mail("an empty archive")


class _Places:
    """Turns members' names into positions, and notices the Maildirs among them."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._maildirs: set[str] = set()
        self.seen: Counter[str] = Counter()

    def of(self, name: str) -> Origin:
        self.seen[name] += 1  # An archive may hold one name twice.
        place = self._origin.inside(name if self.seen[name] == 1 else f"({self.seen[name]})/{name}")
        if delivered := _MAILDIR_MESSAGE.match(name):
            self._maildirs.add(delivered["folder"])
            top = delivered["folder"].partition("/.")[0].rstrip("/")
            return place.held_by(maildir_owner(top).strip("."))
        return place

    def is_undelivered(self, name: str) -> bool:
        folder, tmp, file_name = name.rpartition("tmp/")
        return bool(tmp) and "/" not in file_name and folder in self._maildirs
