"""Microsoft's binary formats: Office before 2007, .msg and winmail.dat."""

from io import BytesIO
from typing import Literal

from milterd.mail.documents import office
from milterd.mail.documents.collector import Collector
from milterd.mail.documents.contents import UnreadableError
from milterd.mail.documents.markup import tidy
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


def read_compound(data: bytes, found: Collector) -> None:
    file = CompoundFile(BytesIO(data))
    if file.is_msg:
        _convert(file.item(), found)
    elif not file.names:
        raise UnreadableError("damaged")
    elif file.names & _SIGNS_OF_ENCRYPTION:
        raise UnreadableError("encrypted")
    elif kinds := [kind for name, kind in _MAIN_STREAMS.items() if name in file.names]:
        _read_office(data, kinds[0], found)
        _read_objects(file, found)
    elif "book" in file.names:
        office.read_workbook(data, found)
    elif wrapped := file.wrapped_file([]):
        found.member("", BytesIO(wrapped))
    else:
        raise UnreadableError("a Microsoft compound file of a kind that is not supported")


def _read_office(data: bytes, kind: Literal["doc", "xls", "ppt"], found: Collector) -> None:
    from office_oxide import Document, OfficeOxideError

    try:
        found.text(tidy(Document.from_bytes(data, kind).plain_text()))
    except OfficeOxideError as error:
        if "encrypt" in str(error).lower():
            raise UnreadableError("encrypted") from None
        raise
    if not found.reading.texts:
        found.unread("no text found; it may hold only pictures")


def _read_objects(file: CompoundFile, found: Collector) -> None:
    for path in file.ole.listdir(streams=False, storages=True):
        # Where Word and Excel keep the files that were pasted into them.
        if path[:-1] == ["ObjectPool"] or path[-1].startswith("MBD"):
            found.count_file()
            if wrapped := file.wrapped_file(path):
                found.member(path[-1], BytesIO(wrapped))
            else:
                found.unread("an object embedded in an old Office file", path[-1])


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
