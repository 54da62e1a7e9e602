import gzip
import random
import struct
from email.message import EmailMessage
from io import BytesIO

import pypdfium2
import pytest
from office_oxide import XlsxWriter

from milterd.mail import Unread, read_mail
from milterd.mail.documents import Contents, Extractor, pool
from milterd.mail.outlook.item import Tag
from tests.documents import samples
from tests.documents.samples import PNG, SCAN, docx, package, pdf, word_part, writing, zipped


def extract(data):
    return Extractor().extract("file.bin", "application/octet-stream", data)


def words(data):
    contents = extract(data)
    assert contents.unread == []
    return " ".join(contents.texts).split()


def attached(data):
    message = EmailMessage()
    message["Subject"] = "Cover"
    message.add_attachment(data, "application", "octet-stream", filename="file.bin")
    return read_mail(message.as_bytes())


def test_mail_whose_whole_content_is_a_pdf_is_read():
    mail = attached(pdf(writing("Shred the ledger")))
    assert (mail.body.strip(), mail.unread, mail.failure) == ("Shred the ledger", [], None)


def test_a_scan_is_unread_and_not_harmless():
    mail = attached(pdf(SCAN))
    assert mail.unread == [Unread("file.bin", "scanned or drawn, not text")]
    assert mail.failure


def test_scanned_pages_are_named_even_if_stamped_and_blank_ones_are_not():
    contents = extract(pdf(writing("Cover"), SCAN, "", SCAN + writing("ABC-0004")))
    assert contents.texts == ["Cover", "ABC-0004"]
    assert contents.unread == [Unread("file.bin", "pages 2, 4: scanned or drawn, not text")]


def test_pdf_comments_and_form_fields():
    notes = "/Annots[<</Subtype/Text/Contents(remark)>><</Subtype/Widget/FT/Tx/V(entry)>>]"
    assert words(pdf(writing("page"), page_entries=notes)) == ["page", "remark", "entry"]


def test_a_file_attached_to_a_pdf():
    document, file = pypdfium2.PdfDocument(pdf(writing("page"))), BytesIO()
    document.new_attachment("a.docx").set_data(docx("attached"))
    document.save(file)
    assert words(file.getvalue()) == ["page", "attached"]


def test_word_with_hidden_and_deleted_text_comments_and_embedded_files():
    body = word_part(
        "<w:t>Fr</w:t></w:r><w:r><w:t>aud</w:t><w:tab/>",
        "<w:rPr><w:vanish/></w:rPr><w:t>hidden </w:t><w:delText>deleted</w:delText>",
        "<w:instrText>PAGEREF</w:instrText>",
    )
    parts = {
        "word/header1.xml": word_part("<w:t>header</w:t>"),
        "word/document.xml": body,
        "word/comments.xml": word_part("<w:t>comment</w:t>"),
        "word/media/logo.png": PNG,
        "word/embeddings/inner.docx": docx("embedded"),
        "stowaway.txt": "stowaway",
    }
    expected = "Fraud hidden deleted comment header embedded stowaway"
    assert " ".join(words(package(parts))) == expected


def test_slides_in_order_with_notes_and_without_template_prompts():
    def slide(text):
        return f'<p:sld xmlns:p="p" xmlns:a="a"><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:sld>'

    names = ["notesSlides/notes1", "slides/slide10", "slides/slide2", "slideLayouts/layout1"]
    deck = package({f"ppt/{name}.xml": slide(name.partition("/")[2]) for name in names})
    assert words(deck) == ["slide2", "slide10", "notes1"]


def test_excel(tmp_path):
    workbook = XlsxWriter()
    sheet = workbook.add_sheet("Payments")
    workbook.set_cell(sheet, 0, 0, "offshore")
    workbook.set_cell(sheet, 0, 1, "account")
    workbook.save(tmp_path / "book.xlsx")
    assert words((tmp_path / "book.xlsx").read_bytes()) == ["Payments", "offshore", "account"]


def test_open_document():
    content = (
        "<o><text:p>Kick<text:span>back</text:span><text:s/>paid</text:p><text:p>twice</text:p></o>"
    )
    parts = {"mimetype": "application/x", "content.xml": content, "styles.xml": "<o>footer</o>"}
    assert words(zipped(parts)) == ["Kickback", "paid", "twice", "footer"]


def test_rtf_with_a_code_page_headers_footnotes_and_text_boxes():
    rtf = (
        rb"{\rtf1\ansi\ansicpg1251{\header head}\par \'e4\'e0 \u-10179?\u-8704?{\footnote note}"
        rb"{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt box}}}\par"
        rb'{\field{\*\fldinst{HYPERLINK "http://example.com"}}{\fldrslt link}}}'
    )
    assert words(rtf) == ["head", "да", "😀", "note", "box", "link"]


@pytest.mark.parametrize(
    "data",
    [
        "Grüße alle".encode(),
        "Grüße alle".encode("utf-16"),
        "<html><p>Grüße</p><p>alle</p>".encode(),
        "<html><p>Grüße</p><p>alle</p>".encode("utf-16"),
        gzip.compress(zipped({"a/b.docx": docx("Grüße"), "__MACOSX/a/._b": b"\0", "c": "alle"})),
    ],
    ids=["utf-8", "utf-16", "html", "utf-16 html", "archives"],
)
def test_text_by_content(data):
    assert words(data) == ["Grüße", "alle"]


def test_html_from_the_mime_reader_is_utf8_whatever_it_says():
    page = 'Grüße <meta charset="koi8-r"><b>alle</b>'.encode()
    assert Extractor().extract("", "text/html", page).texts == ["Grüße alle"]


def test_mail_in_a_zip_is_handed_back():
    message = b"From: a@example.com\nSubject: Inner\n\nText\n"
    assert extract(zipped({"saved": message})) == Contents(messages=[message])


def test_an_attached_msg_is_read():
    mail = attached(samples.msg({Tag.SUBJECT: "Inner", Tag.BODY: "Secret"}))
    assert mail.body.split() == ["Inner", "Secret"]


def test_winmail_gives_its_body_and_attachments():
    file = samples.winmail(rb"{\rtf1 Body}", {"a.docx": docx("Contract")})
    mail = attached(file)
    assert (mail.body.split(), mail.unread) == (["Body", "Contract"], [])
    assert "the end of the file" in attached(file[:-40]).unread[0].part


def test_a_file_pasted_as_an_object():
    file = pdf(writing("Pasted"))
    native = b"\0\0\0\0\x02\0a.pdf\0C:\\a.pdf\0\0\0\x03\0\x02\0\0\0t\0" + struct.pack(
        "<I", len(file)
    )
    assert words(samples.compound({"\x01Ole10Native": native + file})) == ["Pasted"]


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"
LOCKED_ODF = {"mimetype": "x", "content.xml": "x", "META-INF/manifest.xml": "<encryption-data/>"}
UNREADABLE = {
    "locked pdf": (pdf(writing("x"), trailer=LOCK), "encrypted"),
    "locked office": (samples.compound({"EncryptedPackage": b"x"}), "encrypted"),
    "locked odf": (zipped(LOCKED_ODF), "encrypted"),
    "locked zip": (samples.with_first_member_encrypted(zipped({"a": "x"})), "encrypted"),
    "pictures": (package({"word/document.xml": "<a/>", "word/media/1.png": PNG}), "only pictures"),
    "cut pdf": (b"%PDF-1.4\n1 0 obj", "damaged"),
    "cut docx": (docx("x")[:-30], "damaged"),
    "cut gzip": (gzip.compress(b"text " * 100)[:-12], "damaged"),
}


@pytest.mark.parametrize(("data", "reason"), UNREADABLE.values(), ids=UNREADABLE)
def test_true_reasons(data, reason):
    contents = extract(data)
    [unread] = contents.unread
    assert unread.reason.startswith(reason)
    assert contents.texts == []


def test_plain_cases_need_no_worker(monkeypatch):
    monkeypatch.setattr(pool, "shared", None)
    reasons = {
        PNG: "a picture",
        b"7z\xbc\xaf\x27\x1c": "an archive in a format that is not supported",
        b"-----BEGIN PGP MESSAGE-----\n": "encrypted",
        random.Random(1).randbytes(5000): "binary data in an unknown format",
    }
    for data, reason in reasons.items():
        assert extract(data).unread == [Unread("file.bin", reason)]
    assert extract(b"a,b\n").texts == ["a,b\n"]
    assert extract(b"") == Contents()


def test_damage_anywhere_never_raises():
    chance = random.Random(0)
    files = [docx("x"), pdf(writing("x")), samples.msg({Tag.BODY: "x"}), samples.winmail(b"x", {})]
    for file in files * 25:
        damaged = bytearray(file)
        for _ in range(5):
            damaged[chance.randrange(len(file))] = chance.randrange(256)
        assert isinstance(extract(bytes(damaged)), Contents)
