"""Reads winmail.dat (MS-OXTNEF).

Only tnefparse's lower layer is used. Its `TNEF` class gives up on one undecodable name, and strips
the trailing zeros from attached files, which breaks every zip and Office file.
"""

import struct
from collections.abc import Iterator

from tnefparse import TNEF
from tnefparse.mapi import IMESSAGE_SIG, SZMAPI_OBJECT, decode_mapi

from milterd.mail.outlook.item import MAX_NESTING, UNICODE, WANTED, Attached, Item, Properties, Tag

_FILE_HEADER_BYTES = 6
_ATTRIBUTE = struct.Struct("<BHHI")  # Level, name, type, size.
_CHECKSUM_BYTES = 2
_INTERFACE_ID_BYTES = 16
_PLAIN_ATTRIBUTES = {
    TNEF.ATTSUBJECT: Tag.SUBJECT,
    TNEF.ATTBODY: Tag.BODY,
    TNEF.ATTOEMCODEPAGE: Tag.MESSAGE_CODEPAGE,
    TNEF.ATTATTACHTITLE: Tag.ATTACH_SHORT_NAME,
    TNEF.ATTATTACHDATA: Tag.ATTACH_DATA,
}


def read_item(data: bytes, depth: int = 0) -> Item:
    item = Item(Properties())
    attachments: list[Properties] = []
    for level, name, value in _attributes(data, item.lost):
        is_attached = level == TNEF.LVL_ATTACHMENT
        if is_attached and (name == TNEF.ATTATTACHRENDDATA or not attachments):
            attachments.append(Properties(parent=item.properties))
        values = (attachments[-1] if is_attached else item.properties).values
        if name in _PLAIN_ATTRIBUTES:
            values[_PLAIN_ATTRIBUTES[name]] = (0, value)
        elif name in (TNEF.ATTMAPIPROPS, TNEF.ATTATTACHMENT):
            # tnefparse counts to the declared number of properties, however absurd it is.
            if len(value) >= 4 and int.from_bytes(value[:4], "little") < len(value):
                values.update(_values(value))
            else:
                item.lost.append("a table of properties")
    item.attachments = [Attached(each, _content(each, depth)) for each in attachments]
    return item


def _attributes(data: bytes, lost: list[str]) -> Iterator[tuple[int, int, bytes]]:
    start = _FILE_HEADER_BYTES
    while start + _ATTRIBUTE.size < len(data):
        level, name, _, size = _ATTRIBUTE.unpack_from(data, start)
        start += _ATTRIBUTE.size
        if start + size > len(data):
            lost.append("the end of the file")
        yield level, name, data[start : start + size]
        start += size + _CHECKSUM_BYTES


def _values(table: bytes) -> Iterator[tuple[int, tuple[int, bytes]]]:
    # Latin-1 gives back the stored bytes, which Properties decodes once the code page is known.
    for attribute in decode_mapi(table, "latin-1"):
        if attribute.name in WANTED and attribute.raw_data:
            kind, stored = attribute.attr_type, attribute.raw_data
            value = stored[0] if isinstance(stored, list) else stored
            if isinstance(value, str):
                value = value.encode("utf-16-le" if kind == UNICODE else "latin-1")
            yield attribute.name, (kind, value)


def _content(attachment: Properties, depth: int) -> bytes | Item | None:
    kind, data = attachment.values.get(Tag.ATTACH_DATA, (0, b""))
    if kind != SZMAPI_OBJECT:
        return data
    if not data.startswith(IMESSAGE_SIG):
        return data[_INTERFACE_ID_BYTES:]
    return read_item(data[_INTERFACE_ID_BYTES:], depth + 1) if depth < MAX_NESTING else None
