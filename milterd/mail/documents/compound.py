"""Microsoft's binary formats: Office before 2007, .msg and winmail.dat."""

from io import BytesIO
from typing import Literal

from milterd.mail.documents import office
from milterd.mail.documents.collector import Collector
from milterd.mail.documents.contents import UnreadableError
from milterd.mail.outlook import tnef
from milterd.mail.outlook.item import Item, Tag
from milterd.mail.outlook.mime import to_mime
from milterd.mail.outlook.msg import CompoundFile

_MAIN_STREAMS: dict[str, Literal["doc", "xls", "ppt"]] = {
    "worddocument": "doc",
    "workbook": "xls",
    "powerpoint document": "ppt",
}
_SIGNS_OF_ENCRYPTION = {"encryptedpackage", "encryptedsummary", "\tdrmcontent"}
_WRAPPED_FILES = ("package", "contents")


def read_compound(data: bytes, found: Collector) -> None:
    file = CompoundFile(BytesIO(data))
    if file.is_msg:
        _convert(file.item(), found)
    elif file.names & _SIGNS_OF_ENCRYPTION:
        raise UnreadableError("encrypted")
    elif kinds := [kind for name, kind in _MAIN_STREAMS.items() if name in file.names]:
        _read_office(data, kinds[0], found)
        if any(path[0].startswith(("ObjectPool", "MBD")) for path in file.ole.listdir()):
            found.unread("an object embedded in an old Office file")
    elif "book" in file.names:
        office.read_workbook(data, found)
    elif wrapped := [name for name in _WRAPPED_FILES if name in file.names]:
        found.member("", file.ole.openstream(wrapped[0]))
    else:
        raise UnreadableError("a Microsoft compound file of a kind that is not supported")


def _read_office(data: bytes, kind: Literal["doc", "xls", "ppt"], found: Collector) -> None:
    from office_oxide import Document, OfficeOxideError

    try:
        found.text(Document.from_bytes(data, kind).plain_text())
    except OfficeOxideError as error:
        if "encrypt" in str(error).lower():
            raise UnreadableError("encrypted") from None
        raise
    if not found.reading.texts:
        found.unread("no text found; it may hold only pictures")


def read_tnef(data: bytes, found: Collector) -> None:
    item = tnef.read_item(data)
    # The message that carries it has the same subject, which would be counted twice.
    for tag in (Tag.SUBJECT, Tag.TRANSPORT_HEADERS):
        item.properties.values.pop(tag, None)
    _convert(item, found)


def _convert(item: Item, found: Collector) -> None:
    conversion = to_mime(item)
    found.message(conversion.raw)
    for part in conversion.lost:
        found.unread("damaged, or an embedded object", part)
