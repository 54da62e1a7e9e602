"""Reads a .msg file (MS-OXMSG): a compound file with one stream for each long property."""

import re
import struct
from typing import IO, Any

from olefile import MAXREGSECT, STGTY_STREAM, OleFileIO

from milterd.mail.outlook.item import MAX_NESTING, WANTED, Attached, Item, Properties, Tag

_FIXED_PROPERTIES = "__properties_version1.0"
_LONG_PROPERTY = re.compile(r"__substg1\.0_([0-9A-Fa-f]{4})([0-9A-Fa-f]{4})")
_ATTACHED_OBJECT = "__substg1.0_3701000d"
_NATIVE_FILE = "\x01Ole10Native"
# A length, a mark, a label, the file's path, a mark, a temporary path, and the file's size.
_NATIVE_HEADER = re.compile(
    rb".{4}\x02\0[^\0]*\0[^\0]*\0\0\0\x03\0.{4}[^\0]*\0(?P<size>.{4})", re.DOTALL
)
_FIXED_TYPES = (0x03, 0x40)  # Numbers and times.
# The bytes that come before the list of fixed properties.
_TOP_HEADER, _EMBEDDED_HEADER, _PART_HEADER = 32, 24, 8


class CompoundFile:
    """Microsoft's container for .msg and for Office before 2007. Raises if it is damaged."""

    def __init__(self, file: IO[bytes]) -> None:
        self.ole = OleFileIO(file)
        self.names = {entry.name.lower() for entry in self.ole.root.kids}
        self._bytes_left = file.seek(0, 2)
        self._sectors = self._bytes_left // self.ole.sectorsize - 1  # The header takes one.

    @property
    def is_msg(self) -> bool:
        return _FIXED_PROPERTIES in self.names or any(map(_LONG_PROPERTY.match, self.names))

    def item(self) -> Item:
        item = self._item(self.ole.root, [], None)
        # olefile reads past both kinds of damage, and leaves out whatever it cannot reach.
        is_cut = any(self._sectors <= sector <= MAXREGSECT for sector in self.ole.fat)
        if is_cut or any("directory" in issue.lower() for _, issue in self.ole.parsing_issues):
            item.lost.append("part of the file")
        return item

    def wrapped_file(self, storage: list[str]) -> bytes | None:
        """The file inside an object that was pasted into a message or a document."""
        for name in ("Package", "Contents", _NATIVE_FILE):
            path = [*storage, name]
            if self.ole.get_type(path) == STGTY_STREAM:
                data = self._stream(path, self.ole.get_size(path))
                return _unwrap_native(data) if data and name == _NATIVE_FILE else data
        return None

    def _item(self, storage: Any, path: list[str], parent: Properties | None) -> Item:
        if len(path) > 2 * MAX_NESTING:
            raise OSError("messages are nested too deeply")
        header = _EMBEDDED_HEADER if parent else _TOP_HEADER
        item = Item(Properties(parent=parent))
        item.properties.values = self._values(storage, path, header, item.lost)
        for entry in sorted(storage.kids, key=lambda entry: entry.name):
            inside = [*path, entry.name]
            if entry.name.startswith("__recip_version"):
                values = self._values(entry, inside, _PART_HEADER, item.lost)
                item.recipients.append(Properties(values, item.properties))
            elif entry.name.startswith("__attach_version"):
                values = self._values(entry, inside, _PART_HEADER, item.lost)
                properties = Properties(values, item.properties)
                item.attachments.append(self._attached(entry, inside, properties))
        return item

    def _attached(self, storage: Any, path: list[str], properties: Properties) -> Attached:
        if Tag.ATTACH_DATA in properties.values:
            return Attached(properties, properties.data(Tag.ATTACH_DATA))
        if embedded := storage.kids_dict.get(_ATTACHED_OBJECT):
            path = [*path, embedded.name]
            if _FIXED_PROPERTIES in embedded.kids_dict:
                return Attached(properties, self._item(embedded, path, properties))
            return Attached(properties, self.wrapped_file(path))
        return Attached(properties, None)

    def _values(
        self, storage: Any, path: list[str], header: int, lost: list[str]
    ) -> dict[int, tuple[int, bytes]]:
        values: dict[int, tuple[int, bytes]] = {}
        for entry in storage.kids:
            if entry.name == _FIXED_PROPERTIES:
                table = (self._stream([*path, entry.name], entry.size) or b"")[header:]
                rows = struct.iter_unpack("<HH4x8s", table[: len(table) // 16 * 16])
                values |= {tag: (kind, data) for kind, tag, data in rows if kind in _FIXED_TYPES}
            elif entry.entry_type == STGTY_STREAM:
                if not (name := _LONG_PROPERTY.match(entry.name)):
                    if entry.name.startswith("__"):
                        lost.append("a property whose name is damaged")
                    continue
                tag, kind = int(name[1], 16), int(name[2], 16)
                if tag not in WANTED:
                    continue
                if (data := self._stream([*path, entry.name], entry.size)) is not None:
                    values[tag] = (kind, data)
                elif tag != Tag.ATTACH_DATA:
                    lost.append(f"the property {Tag(tag).name}")
        return values

    def _stream(self, path: list[str], size: int) -> bytes | None:
        # Streams that add up to more than the file share sectors, or run in a circle.
        if size > self._bytes_left:
            return None
        self._bytes_left -= size
        data: bytes = self.ole.openstream(path).read()
        return data if len(data) == size else None


def _unwrap_native(data: bytes) -> bytes:
    header = _NATIVE_HEADER.match(data)
    if not header:
        return data[4:]  # Just a length, then the data, as Paint writes it.
    return data[header.end() :][: int.from_bytes(header["size"], "little")]
