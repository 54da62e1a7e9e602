"""Word, Excel and PowerPoint since 2007, and OpenDocument: zip files of XML.

Word and PowerPoint are read from their XML, because office-oxide leaves out hidden text and
tracked deletions, which are just what an investigator looks for.
"""

import re
from io import BytesIO
from zipfile import ZipFile

from milterd.mail.documents.collector import TOO_LARGE, Collector
from milterd.mail.documents.contents import UnreadableError
from milterd.mail.documents.markup import office_text, open_document_text, tidy

# Layouts, masters and the glossary hold only prompts such as "Click to add title".
_TEXT_PART = re.compile(
    r"word/(?!glossary/|theme/|styles|settings|numbering).*\.xml"
    r"|ppt/(?:slides|notesSlides|comments|diagrams|charts)/.*\.xml"
    r"|xl/(?:threadedComments|diagrams)/.*\.xml"
)
_OWN_PART = re.compile(
    r".*\.(?:xml|rels|rdf|vml)|mimetype|docProps/.*|Thumbnails/.*|layout-cache"
    r"|(?:word|xl|ppt|Configurations2|Fonts|Pictures|ObjectReplacements)/.*"
)
_EMBEDDED = re.compile(r".*/embeddings/.*|word/[^/]*\.(?:mht|html?|rtf|docx|txt|dat)")
_PICTURE = re.compile(r"(?:\w+/media|Pictures)/.")


def read_package(data: bytes, archive: ZipFile, found: Collector) -> bool:
    """False if it is some other kind of package, whose members must be read one by one."""
    names = archive.namelist()
    markup = (entry for entry in archive.infolist() if not _PICTURE.match(entry.filename))
    if sum(entry.file_size for entry in markup) > found.bytes_left:
        raise UnreadableError(TOO_LARGE)
    parts = sorted(filter(_TEXT_PART.fullmatch, names), key=_reading_order)
    for name in parts:
        with archive.open(name) as part:
            found.text(office_text(part))
    if "xl/workbook.xml" in names:
        from office_oxide import Document

        found.text(tidy(Document.from_bytes(data, "xlsx").plain_text()))
    elif "xl/workbook.bin" in names:
        read_workbook(data, found)
    elif "content.xml" in names:
        _read_open_document(archive, found)
    elif not parts:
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
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        found.text(tidy("\n".join([name, *(" ".join(map(str, row)) for row in rows)])))


def _read_open_document(archive: ZipFile, found: Collector) -> None:
    names = archive.namelist()
    manifest = "META-INF/manifest.xml"
    if manifest in names and b"encryption-data" in archive.read(manifest):
        raise UnreadableError("encrypted")
    for name in names:
        # Headers and footers are kept with the styles.
        if name.rpartition("/")[2] in ("content.xml", "styles.xml"):
            with archive.open(name) as part:
                found.text(open_document_text(part))


def _reading_order(name: str) -> tuple[bool, str]:
    """The body first, and slide 2 before slide 10."""
    is_body = name.startswith(("word/document", "ppt/slides/"))
    return not is_body, re.sub(r"\d+", lambda number: number[0].zfill(6), name)
