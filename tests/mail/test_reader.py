import base64
import email
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milterd.mail import Unread, read_headers, read_mail
from milterd.mail.journal import original_bytes
from tests.support.mail import compose, journal_report, letter


def words(raw):
    return read_mail(raw).body.split()


def part(body, content_type="text/plain", encoding="8bit"):
    head = f"Content-Type: {content_type}\nContent-Transfer-Encoding: {encoding}\n\n"
    return head.encode() + body


def multipart(*parts, subtype="mixed", boundary="b"):
    delimiter = b"\n--" + boundary.encode()
    body = b"".join(delimiter + b"\n" + each for each in parts) + delimiter + b"--\n"
    return part(body, f'multipart/{subtype}; boundary="{boundary}"')


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("Überweisung für März", "latin-1", "ISO-8859-1"),
        ("перевод денег", "koi8-r", "koi8-r"),
        ("请保密这笔转账", "gbk", "gb2312"),
        ("送金は秘密です", "iso2022_jp", "iso-2022-jp"),
        ("送金は秘密です", "cp932", "x-sjis"),
        ("비밀 송금", "cp949", "ks_c_5601-1987"),
        ("déjà payé", "utf-16", "utf-16"),
        ("déjà payé", "utf-8", "us-ascii"),
        ("déjà payé", "utf-8", "no-such-charset"),
        ("bcher-kva", "ascii", "punycode"),
    ],
)
def test_any_charset(text, codec, label):
    body = base64.encodebytes(text.encode(codec))
    assert read_mail(part(body, f"text/plain; charset={label}", "base64")).body == text


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        (b"=?utf-8?q?B=C3=BCro?= =?utf-8?b?c3TDvGhsZQ==?= now", "Bürostühle now"),
        (b"=?utf-8?b?ww==?=\n =?utf-8?b?vA==?=", "ü"),
        ("Büro =?iso-8859-1?q?M=E4rz?=".encode(), "Büro März"),
        (b"=?utf-8?b?a?= stays", "=?utf-8?b?a?= stays"),
        (b"first\nSubject: second", "first second"),
    ],
)
def test_subjects(written, subject):
    assert read_mail(b"Subject: " + written + b"\n\nbody").subject == subject


SECRET = base64.b64encode(b"wire the money to the offshore account")


@pytest.mark.parametrize(
    "raw",
    [
        part(SECRET[:-3], encoding="base64"),
        part(SECRET, encoding=" BASE64 "),
        part(SECRET[:40] + b"!" + SECRET[40:], encoding="base64"),
        part(base64.encodebytes(b"wire") + base64.encodebytes(b" offshore"), encoding="base64"),
        part(SECRET + b"\n-- \nSent through the list\n", encoding="base64"),
        part(b"wire off=\nshore =ZZ", encoding="quoted-printable"),
        part(b"begin 644 a\n-=VER92!O9F9S:&]R90  \n`\nend\n", encoding="x-uuencode"),
        part(b"wire off \nshore", "text/plain; format=flowed; delsp=yes"),
        part(base64.encodebytes(letter(body="wire offshore")), "message/rfc822", "base64"),
        part(b"--b\n" + part(SECRET, encoding="base64"), "multipart/mixed; boundary=b"),
        part(b"--b\n" + part(SECRET, encoding="base64"), "multipart/mixed"),
        part(b"wire offshore", "multipart/mixed; boundary=unused"),
        part(b"wire\n--b\n\nhello\n--b--\noffshore", "multipart/mixed; boundary=b"),
        multipart(part(b"wire\n--b-like line\noffshore")),
        multipart(b"Remember: wire offshore\n"),
        multipart(b"\n" + letter("wire", "offshore"), subtype="digest"),
        b"Subject: a\nlost indent\n" + part(SECRET, encoding="base64"),
        b"Subject: a\nwire offshore",
        b"Note: wire offshore\n",
        b"\n\n" + part(SECRET, encoding="base64"),
        part(SECRET, encoding="base64").replace(b"\n", b"\r"),
        part(SECRET, encoding="base64").decode().encode("utf-16"),
    ],
)
def test_broken_mail_gives_up_its_text(raw):
    assert {"wire", "offshore"} <= set(words(raw))


def test_alternatives_that_agree_count_once():
    plain = part(b"Pay the *invoice* today,\nplease.")
    html = part(b"<p>Pay the <b>Invoice</b> today, please.</p>", "text/html")
    assert words(multipart(plain, html, subtype="alternative")) == words(plain)


def test_chinese_alternatives_count_once_wherever_they_wrap():
    plain, html = part("请保密\n这笔转账".encode()), part("请保密这笔转账".encode(), "text/html")
    assert words(multipart(plain, html, subtype="alternative")) == words(plain)


def test_an_alternative_cannot_hide_words():
    html = part(b"<p>See you at the party bribe</p><p>Shred the ledger now</p>", "text/html")
    mail = read_mail(multipart(part(b"See you at the party"), html, subtype="alternative"))
    assert mail.body == "See you at the party\n\nbribe\nShred the ledger now"


def test_stock_preambles_are_not_words_of_the_message():
    body = b"This is a multi-part message in MIME format.\n--b\n\nhello\n--b--\n"
    assert words(part(body, "multipart/mixed; boundary=b")) == ["hello"]


def test_headers_returned_in_a_bounce_are_not_text():
    returned = part(letter("Plans", "", X_Relevance_Verdict="relevant"), "text/rfc822-headers")
    assert words(multipart(part(b"Undeliverable"), returned)) == ["Undeliverable", "Plans"]


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (part(b"iVBORw0KGgo=", "image/png", "base64"), "a picture"),
        (part(b"AAAA", "application/pkcs7-mime; smime-type=enveloped-data"), "encrypted"),
        (
            part(b"-----BEGIN PGP MESSAGE-----\n\nhQEMA\n=ab\n-----END PGP MESSAGE-----"),
            "encrypted",
        ),
        (
            multipart(
                part(b"Version: 1", "application/pgp-encrypted"),
                part(b"\x85\x01", "application/octet-stream"),
                subtype="encrypted",
            ),
            "encrypted",
        ),
    ],
)
def test_mail_with_no_readable_body_is_not_scored_by_its_subject(raw, reason):
    mail = read_mail(b"Subject: Lunch on Friday\n" + raw)
    assert mail.failure == f"no readable body: {reason}"


def test_a_picture_beside_text_is_only_listed():
    message = compose(body="See the receipt")
    message.add_attachment(b"\x89PNG", "image", "png", filename="reçu.png")
    mail = read_mail(message.as_bytes())
    assert (mail.failure, mail.unread) == (None, [Unread("reçu.png", "a picture")])


def test_a_document_is_read_whatever_its_label():
    assert words(part(rb"{\rtf1 wire offshore}", "image/jpeg")) == ["wire", "offshore"]


def nest(levels):
    raw = part(b"core")
    for level in range(levels):
        raw = multipart(raw, boundary=f"b{level}")
    return raw


def test_limits_on_depth_and_parts():
    assert words(nest(100)) == ["core"]
    assert "100 levels" in read_mail(nest(101)).failure
    assert len(words(multipart(*[part(b"x")] * 9_999))) == 9_999
    assert "10,000 parts" in read_mail(multipart(*[part(b"x")] * 10_001)).failure


ENVELOPE = """\
Sender: Boss@example.test
Subject: Plans
Message-ID: <1@example.test>
To: b@example.test, Expanded: team@example.test
Bcc: hidden@outside.test"""


def test_a_journal_report_gives_its_envelope_and_reads_as_its_original():
    original = letter("Plans", Message_ID="<1@example.test>")
    report = journal_report(original, ENVELOPE, subject="Plans")
    mail = read_mail(report)
    assert mail.journal.sender == "boss@example.test"
    assert mail.journal.recipients == ["b@example.test", "team@example.test", "hidden@outside.test"]
    assert mail.journal.bcc == ["hidden@outside.test"]
    assert mail.text == read_mail(original).text
    assert read_headers(report).get("to") == "b@example.test"
    assert original_bytes(report) == original


def test_a_forged_journal_report_hides_no_text():
    report = journal_report(letter(), "To: one two\nSubject: three\nfour", subject="five")
    report = report.replace(b"--report--\n", b"--report\n\nsix\n--report--\nseven")
    assert {"one", "two", "three", "four", "five", "six", "seven"} <= set(words(report))


@st.composite
def messages(draw, depth=0):
    message = EmailMessage()
    text = st.text(st.characters(categories=["L", "N", "P"]) | st.sampled_from(" \n-"))
    encoding = draw(st.sampled_from(["base64", "quoted-printable", "8bit"]))
    message.set_content(draw(text), cte=encoding)
    if depth < 3:
        for child in draw(st.lists(messages(depth + 1), max_size=2)):
            message.add_attachment(child)
    return message


@given(messages(), st.sampled_from([email.policy.default, email.policy.SMTP]))
def test_text_agrees_with_the_email_package(message, policy):
    raw = message.as_bytes(policy=policy)
    parts = email.message_from_bytes(raw, policy=email.policy.default).walk()
    texts = [each.get_content() for each in parts if each.get_content_maintype() == "text"]
    assert words(raw) == " ".join(texts).split()


@given(st.data())
def test_damage_never_breaks_the_reader(data):
    raw = bytearray(
        b"Subject: =?utf-7?q?+2AA-?=\nDate: Mon, 2 Mar 2026 08:00:00 +0000\nTo: (a) <b@c>\n"
        + multipart(
            part(b"<p>caf\xc3\xa9", "text/html; name*0*=utf-8''a%20; name*1=b"),
            part(base64.encodebytes(letter()), "message/rfc822", "base64"),
        )
    )
    for _ in range(data.draw(st.integers(1, 6))):
        at = data.draw(st.integers(0, len(raw) - 1))
        raw[at : at + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    mail = read_mail(bytes(raw))
    assert not mail.is_broken
    mail.text.encode()
    assert isinstance(mail.headers.addresses("to"), list)


@pytest.mark.parametrize("date", ["yesterday", "Mon, 99 Foo 2026", "1 Jan 99999 00:00 +9999", ""])
def test_an_unreadable_date_is_none(date):
    assert read_headers(f"Subject: a\nDate: {date}\n\n".encode()).date is None


def test_a_malformed_list_hides_no_address():
    raw = b"To: Doe, J. <O'Doe@a.test>; 'b@b.test' <b@b.test>\nCc: " + b"(" * 5000 + b"c@c.test\n\n"
    assert read_headers(raw).addresses("to", "cc") == ["o'doe@a.test", "b@b.test", "c@c.test"]
