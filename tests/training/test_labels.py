"""Label sheets, however they were saved, name the same mail with the same labels."""

import csv
import hashlib
import io
import zipfile
from email import message_from_bytes
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milterd.errors import UsageError
from milterd.mail import read_mail
from milterd.scoring.features import Features
from milterd_training.labels import Labels, load_corpus
from milterd_training.labels.vocabulary import decision
from tests.support.mail import write_letters
from tests.support.topics import two_topics

LABELLED = two_topics(2)
RAWS = [raw for raw, _ in LABELLED]
CLEAN = "file,label\nmail/00000.eml,yes\nmail/00001.eml,no\nmail/00002.eml,yes\nmail/00003.eml,no\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_letters(tmp_path_factory.mktemp("case") / "mail", RAWS).parent


def read(folder, content, **options):
    sheet, notes = folder / "sheet", []
    sheet.write_bytes(content.encode() if isinstance(content, str) else content)
    pairs = Labels(sheet=sheet, **options).read(lambda *note: notes.append(note))
    return [(found.raw, label) for found, label in pairs], notes


def keyed(key, heading="key"):
    rows = (f"{key(n, raw)},{label}\n" for n, (raw, label) in enumerate(LABELLED))
    return f"{heading},coding\n" + "".join(rows)


def workbook(**sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c t="{"b" if isinstance(value, bool) else "n"}"><v>{value:d}</v></c>'

    space = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as book:
        entries = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{space}"><sheets>{entries}</sheets></workbook>'
        )
        parts = [(f"{n}", "worksheet", f"worksheets/{n}.xml") for n in sheets]
        for name, links in {
            "xl/_rels/workbook.xml.rels": parts,
            "_rels/.rels": [("book", "officeDocument", "xl/workbook.xml")],
        }.items():
            body = "".join(
                f'<Relationship Id="{id}" Type="{space}/{kind}" Target="{target}"/>'
                for id, kind, target in links
            )
            book.writestr(name, f"<Relationships>{body}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
    return data.getvalue()


ROWS = [["File", "Responsive"], *([f"{n:05}.eml", label] for n, (_, label) in enumerate(LABELLED))]
SAVED = {
    "clean": CLEAN,
    "excel unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "european excel": ("sep=;\n" + CLEAN.replace(",", ";")).encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title and gaps": "Review, round 2\nBy:,Zoë\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
    "no header": CLEAN.partition("\n")[2],
    "label as header": CLEAN.replace("file,label", "Dokument,Responsive?"),
    "windows paths": CLEAN.replace("mail/", ".\\mail\\"),
    "typed": CLEAN.replace(",yes", " , Responsive ").replace(",no", ', "NON-responsive" '),
    "floats": CLEAN.replace("yes", "1.0").replace(",no", ",0.0"),
    "trec index": "".join(f"{'spam' if n % 2 == 0 else 'HAM'} mail/{n:05}.eml\n" for n in range(4)),
}
KEYED = {
    "capitals": CLEAN.upper(),
    "another machine": CLEAN.replace("mail/", "C:\\Cases\\Smith\\"),
    "control number": keyed(lambda n, raw: f"{n:05}"),
    "message-id": keyed(lambda n, raw: message_from_bytes(raw)["message-id"]),
    "bare message-id": keyed(lambda n, raw: message_from_bytes(raw)["message-id"][1:-1]),
    "sha256": keyed(lambda n, raw: hashlib.sha256(raw).hexdigest().upper()),
    "md5": keyed(lambda n, raw: hashlib.md5(raw).hexdigest()),
    "row numbers": keyed(lambda n, raw: f"{3 - n:05},{n:05}.eml", "id,file"),
    "qrels": "301 0 00000 2\n301 0 00001 0\n301\t0\t00002\t1\n301 0 00003 0\n",
    "excel": workbook(notes=[["Read me"]], labels=[["Smith review"], *ROWS]),
}


@pytest.mark.parametrize("name", SAVED)
def test_paths_are_found_beside_the_sheet(folder, name):
    assert read(folder, SAVED[name])[0] == LABELLED


@pytest.mark.parametrize("name", KEYED)
def test_any_key_finds_the_given_mail(folder, name):
    assert read(folder, KEYED[name], mail=[str(folder / "mail")]) == (LABELLED, [])


def test_paths_reach_into_an_archive(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "case.zip", "w") as archive:
        for number, raw in enumerate(RAWS):
            archive.writestr(f"mail/{number:05}.eml", raw)
    assert read(folder, CLEAN, mail=[str(tmp_path / "case.zip")])[0] == LABELLED


@pytest.mark.parametrize(
    "cell", ["", "Needs Further Review", "privileged", "?", "no?", "-1", "0.5"]
)
def test_doubt_is_never_negative(folder, cell):
    pairs, notes = read(folder, CLEAN.replace("3.eml,no", f"3.eml,{cell}"))
    assert pairs == LABELLED[:3]
    assert [what.partition(":")[0] for _, what in notes] == ["sheet row 5"]


def test_a_missing_file_is_not_mistaken_for_its_namesake(folder):
    pairs, notes = read(folder, CLEAN.replace("mail/00003", "elsewhere/00003"), mail=[str(folder)])
    assert pairs == LABELLED[:3]
    assert notes == [("matches no message", "sheet row 5: elsewhere/00003.eml")]


def test_a_name_that_two_messages_have_labels_neither(folder, tmp_path):
    mail = [str(folder / "mail"), str(write_letters(tmp_path, [b"Subject: Another\n\nText\n"]))]
    pairs, notes = read(folder, CLEAN.replace("mail/", ""), mail=mail)
    assert pairs == LABELLED[1:]
    assert "several different messages" in notes[0][0]


def test_conflicts_are_left_out_and_named(folder):
    (folder / "sheet").write_text(CLEAN + "mail/00000.eml,no\nmail/00001.eml,no\n")
    notes = []
    labelled = Labels(sheet=folder / "sheet").read()
    corpus = load_corpus(labelled, [Features()], lambda *note: notes.append(note))
    assert sorted(example.source[-5:] for example in corpus.examples) == ["1.eml", "2.eml", "3.eml"]
    assert [(why[:8], what[-9:]) for why, what in notes] == [("conflict", "00000.eml")]


def test_qrels_give_one_topic_and_skip_the_unjudged(folder):
    qrels = "301 0 00000 1\n302 0 00000 0\n302 0 00001 -1\n"
    pairs, _ = read(folder, qrels, mail=[str(folder / "mail")], column="302")
    assert pairs == [(RAWS[0], False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no labels"),
        (b"PK\x03\x04 cut short", "cannot open it"),
        ("file,fraud,tax\nmail/00000.eml,1,0\n", "--column.*'fraud', 'tax'"),
        ("file,not relevant\nmail/00000.eml,yes\n", "could mean either class"),
        ('file,label,note\na,yes,"5 inch\nb,no,\n', "row 2 has a stray"),
        ("hash,label,note\nabc,yes,see the other one\n", "--mail"),
        ("a,b,label\nmail/00000.eml,mail/00001.eml,yes\n", "name different mail"),
        ("301 0 a 1\n302 0 b 0\n", "--topic: 301, 302"),
        (workbook(fraud=ROWS, tax=ROWS), "--worksheet: fraud, tax"),
    ],
    ids=lambda value: value if isinstance(value, str) else "workbook",
)
def test_an_ambiguous_sheet_is_refused_with_its_cause(folder, content, message):
    with pytest.raises(UsageError, match=message):
        read(folder, content)


@given(
    texts=st.lists(st.text('ab,;|"\n\t é: ', max_size=30), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_text_in_a_sheet_survives_any_dialect(folder, texts, delimiter, quoting):
    rows = [(f"Dear Sir {text}", number % 2 == 0) for number, text in enumerate(texts)]
    sheet = io.StringIO()
    csv.writer(sheet, delimiter=delimiter, quoting=quoting).writerows([("text", "label"), *rows])
    pairs, _ = read(folder, sheet.getvalue())
    assert [(read_mail(raw).body.split(), label) for raw, label in pairs] == [
        (text.split(), label) for text, label in rows
    ]


@given(st.binary(max_size=100) | st.text('ab1 ,;"\n\t./\\\0', max_size=60).map(lambda t: CLEAN + t))
def test_any_file_gives_labels_or_a_plain_refusal(folder, content):
    try:
        pairs, _ = read(folder, content)
    except UsageError:
        return
    assert isinstance(content, bytes) or pairs == LABELLED


def test_label_words_ignore_case_and_spacing():
    assert all(
        decision(cell) is True
        for cell in ("RESPONSIVE", " Yes.", "1,00", "1.0E+00", "Spam", "WAHR")
    )
    assert all(decision(cell) is False for cell in ("not_responsive", "N", "0", "HAM", "Non spam"))
