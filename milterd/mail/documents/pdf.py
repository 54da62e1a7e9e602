"""PDF to text: pages, comments, form fields and attached files. Scanned pages are named."""

import ctypes
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from milterd.mail.documents.collector import Collector
from milterd.mail.documents.contents import UnreadableError

# A scan often carries a little real text, such as a fax line or a Bates number.
_MAX_STAMP_CHARACTERS = 200
_MIN_SCAN_COVER = 0.5
_PAGES_NAMED = 10


def read_pdf(data: bytes, found: Collector) -> None:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise UnreadableError("encrypted") from None
        raise
    with document:
        _read_pages(document, found)
        for index in range(document.count_attachments()):
            found.count_file()
            attachment = document.get_attachment(index)
            found.member(attachment.get_name(), BytesIO(attachment.get_data()))


def _read_pages(document: Any, found: Collector) -> None:
    scanned, damaged = [], []
    for index in range(len(document)):
        try:
            page = document[index]
            # PDFium marks a hyphen at the end of a line with a character of its own.
            text = page.get_textpage().get_text_range().replace("\ufffe", "").strip()
        except pypdfium2.PdfiumError:
            damaged.append(index + 1)
            continue
        found.text("\n".join([text.replace("\r\n", "\n"), *_annotations(page)]))
        if _is_picture(page, text):
            scanned.append(index + 1)
        page.close()
    for pages, reason in ((scanned, "scanned or drawn, not text"), (damaged, "damaged")):
        if pages:
            found.unread(reason if len(pages) == len(document) else f"{_listed(pages)}: {reason}")


def _is_picture(page: Any, text: str) -> bool:
    if not text:
        return bool(pdfium.FPDFPage_CountObjects(page))
    if len(text) > _MAX_STAMP_CHARACTERS:
        return False
    covered = sum(map(_area, page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])))
    return bool(covered > _MIN_SCAN_COVER * page.get_width() * page.get_height())


def _area(picture: Any) -> float:
    left, bottom, right, top = picture.get_bounds()
    return float((right - left) * (top - bottom))


def _annotations(page: Any) -> Iterator[str]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        # A comment's pop-up window repeats it.
        if pdfium.FPDFAnnot_GetSubtype(annotation) != pdfium.FPDF_ANNOT_POPUP:
            yield from filter(None, (_value(annotation, key) for key in (b"Contents", b"V")))
        pdfium.FPDFPage_CloseAnnot(annotation)


def _value(annotation: Any, key: bytes) -> str:
    size = pdfium.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    pdfium.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def _listed(pages: list[int]) -> str:
    named = ", ".join(map(str, pages[:_PAGES_NAMED]))
    more = f" and {len(pages) - _PAGES_NAMED} more" if len(pages) > _PAGES_NAMED else ""
    return f"page{'s' * (len(pages) > 1)} {named}{more}"
