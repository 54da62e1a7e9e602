import pytest
from hypothesis import given
from hypothesis import strategies as st

from milterd.mail import read_mail
from milterd.mail.hiding import split_hidden
from milterd.mail.html import html_to_text
from milterd.scoring import load_model
from tests.support.mail import HARMLESS, SENSITIVE, compose

MODEL = load_model("sensitive")


def words(markup):
    return " ".join(html_to_text(markup).split())


@pytest.mark.parametrize(
    ("markup", "hidden"),
    [
        ("a <DIV STYLE='Display: None'>x <div>y</div> z</DIV> b", "x y z"),
        ("a <p hidden>x</p> <p class=k hidden=''>y</p> b", "x y"),
        ("a <b style='opacity:0.0'>x</b> <i style='visibility: hidden'>y</i> b", "x y"),
        ("a <span style='font-size:0'>x</span> <span style='font-size: 1px'>y</span> b", "x y"),
        ("a <font color='#FFFFFF'>x</font> <i style='color:white'>y</i> b", "x y"),
        ("<body bgcolor='white'>a <i style='color: rgb(255, 255, 255)'>x</i> b", "x"),
        ("<style>p {margin:0} .k {color:red; display:none}</style>a <p class='j k'>x</p> b", "x"),
        ("<STYLE>#K{font-size:0}</STYLE>a <p id=K>x</p> <p class=kk>b</p>", "x"),
        (
            "<style><!-- .j,p.k , #m {display:none} --></style>a <p class=j>x</p> <p id=m>y</p>",
            "x y",
        ),
        ("<p style='font-size:0;display:none'><b style='font-size:9px'>x</b></p> b", "x"),
        ("<p style='background:transparent'>a</p> <font color=white>x</font>", "x"),
        ("a <img style='display:none' alt='x'> b", "x"),
        ("<style>@media (max-width:9px) {.j{a:b} .k{display:none}}</style><p class=k>a</p>", ""),
        ("<p title='a hidden b' style='overflow:  hidden '>a</p>", ""),
        ("İé <p style='display:none'>x", "x"),
        ("<td style='font-size:0px'><p style='font-size:14px'>a</p></td>", ""),
        ("<td bgcolor='#003366'><font color='white'>a</font></td>", ""),
        ("<p style='background-color:#fff;overflow: hidden ;opacity:0.8'>a</p>", ""),
        ("<p style='font-size:0.9em'>a</p><p style='font-size:12px' aria-hidden=true>b</p>", ""),
        ("<img style='display:none'>a<input type=hidden>b", ""),
        ("<p>the hidden clause says display: none</p>", ""),
    ],
)
def test_what_counts_as_hidden(markup, hidden):
    shown, unseen = map(words, split_hidden(markup))
    assert unseen == hidden
    assert shown.split() == [word for word in words(markup).split() if word not in hidden.split()]


@given(st.lists(st.sampled_from(["<p hidden>", "<p>", "</p>", "<", ">", " hidden ", "é", "<b"])))
def test_every_character_is_shown_or_hidden(pieces):
    markup = "".join(pieces)
    assert sorted("".join(split_hidden(markup)).replace(" ", "")) == sorted(markup.replace(" ", ""))


def page(shown, hidden):
    message = compose()
    message.set_content(f"<div style='display:none'>{hidden}</div><p>{shown}</p>", "html")
    message.add_attachment(b"Minutes of the meeting", "application", "octet-stream")
    return read_mail(message.as_bytes())


@pytest.mark.parametrize("padding", [HARMLESS * 9, "Überweisung für Geschäftsführung " * 50])
def test_hidden_text_is_read_but_cannot_lower_a_score(padding):
    plain, padded = page(SENSITIVE, ""), page(SENSITIVE, padding)
    assert padding.strip() in padded.body
    assert padded.shown_body == plain.body
    assert "Minutes" in plain.body
    assert MODEL.score([padded]) == MODEL.score([plain])


def test_hidden_text_can_raise_a_score():
    verdicts = MODEL.score([page(HARMLESS, ""), page(HARMLESS, SENSITIVE * 2)])
    assert [each.verdict for each in verdicts] == ["not-relevant", "relevant"]


def test_hidden_text_cannot_make_unscored_mail_look_harmless():
    foreign = "Bitte überweisen Sie den vereinbarten Betrag, niemand darf davon wissen. " * 9
    verdicts = MODEL.score([page(foreign, ""), page(foreign, HARMLESS * 99)])
    assert [each.verdict for each in verdicts] == ["unscored", "unscored"]
