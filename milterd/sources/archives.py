"""Opens containers. Members are streamed, and are never unpacked under their own names."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader
from tempfile import TemporaryFile
from typing import IO, cast

from msgspec import Struct

from milterd.mail.formats import Format, is_office_package
from milterd.sources.found import Found, Skipped
from milterd.sources.origin import Origin
from milterd.sources.streams import Allowance, Chunks, as_file, chunks_of

# An empty member still takes time, and disk space is dearer than time.
_COST_OF_A_MEMBER = 4096
_COST_OF_A_BYTE_ON_DISK = 10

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
            if entry.flag_bits & 1:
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
            if entry.isfile():
                member = cast(BufferedIOBase, archive.extractfile(entry))
                yield Member(allowance.spending(chunks_of(member)), places.of(entry.name))
            elif not entry.isdir():
                yield places.of(entry.name).not_mail("a link, pipe or device")
        # tarfile takes a damaged or missing header for the end, which is really marked by zeros.
        ending = archive.fileobj.read(tarfile.BLOCKSIZE)
    if not ending or any(ending) or any(any(chunk) for chunk in chunks_of(file)):
        yield origin.damaged("a tar archive that is truncated or damaged part of the way through")
    elif not places.count:
        yield origin.not_mail("an empty archive")


class _Places:
    """Gives each member its own position, although an archive may hold one name twice."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self.count: dict[str, int] = {}

    def of(self, name: str) -> Origin:
        self.count[name] = count = self.count.get(name, 0) + 1
        return self._origin.inside(name if count == 1 else f"({count})/{name}")
