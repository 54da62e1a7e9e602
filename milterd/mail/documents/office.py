"""Word, Excel and PowerPoint since 2007, and OpenDocument: zip files of XML."""

import re
from io import BytesIO
from typing import IO, Literal
from xml.parsers import expat
from zipfile import ZipFile

from milterd.mail.documents.collector import TOO_LARGE, Collector
from milterd.mail.documents.contents import UnreadableError

_MAIN_PARTS: dict[str, Literal["docx", "xlsx", "pptx"]] = {
    "word/document": "docx",
    "xl/workbook.xml": "xlsx",
    "ppt/presentation.xml": "pptx",
}
_OWN_PART = re.compile(
    r".*\.(?:xml|rels|rdf|vml)|mimetype|docProps/.*|Thumbnails/.*|layout-cache"
    r"|(?:word|xl|ppt|Configurations2|Fonts|Pictures|ObjectReplacements)/.*"
)
_EMBEDDED = re.compile(r".*/embeddings/.*|word/[^/]*\.(?:mht|html?|rtf|docx|txt|dat)")
_PICTURE = re.compile(r"(?:\w+/media|Pictures)/.")
# Any other element ends a word.
_INLINE_ELEMENTS = {"text:span", "text:a", "text:soft-page-break", "text:bookmark"}


def read_package(data: bytes, archive: ZipFile, found: Collector) -> bool:
    """False if it is some other kind of package, whose members must be read one by one."""
    names = archive.namelist()
    markup = (entry for entry in archive.infolist() if not _PICTURE.match(entry.filename))
    if sum(entry.file_size for entry in markup) > found.bytes_left:
        raise UnreadableError(TOO_LARGE)
    kinds = [kind for part, kind in _MAIN_PARTS.items() if any(n.startswith(part) for n in names)]
    if kinds:
        from office_oxide import Document

        found.text(Document.from_bytes(data, kinds[0]).plain_text())
    elif "xl/workbook.bin" in names:
        read_workbook(data, found)
    elif "content.xml" in names:
        _read_open_document(archive, found)
    else:
        return False
    if not found.reading.texts and any(map(_PICTURE.match, names)):
        found.unread("only pictures, no text")
    return True


def is_separate_file(name: str) -> bool:
    """Whether a member of a package is an embedded file, or one that was slipped in."""
    return bool(_EMBEDDED.fullmatch(name) or not _OWN_PART.fullmatch(name))


def read_workbook(data: bytes, found: Collector) -> None:
    """For the formats that office-oxide lacks: .xlsb and Excel 95."""
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    for name in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(name).to_python()
        found.text("\n".join([name, *("\t".join(map(str, row)) for row in rows)]))


def _read_open_document(archive: ZipFile, found: Collector) -> None:
    names = archive.namelist()
    manifest = "META-INF/manifest.xml"
    if manifest in names and b"encryption-data" in archive.read(manifest):
        raise UnreadableError("encrypted")
    for name in names:
        # Headers and footers are kept with the styles.
        if name.rpartition("/")[2] in ("content.xml", "styles.xml"):
            with archive.open(name) as part:
                found.text(_xml_text(part))


def _xml_text(part: IO[bytes]) -> str:
    pieces: list[str] = []

    def separate(element: str, *_: object) -> None:
        if element not in _INLINE_ELEMENTS:
            pieces.append(" " if element == "text:s" else "\n")

    parser = expat.ParserCreate()
    parser.StartElementHandler = parser.EndElementHandler = separate
    parser.CharacterDataHandler = pieces.append
    parser.ParseFile(part)
    return "\n".join(filter(None, map(str.strip, "".join(pieces).split("\n"))))
