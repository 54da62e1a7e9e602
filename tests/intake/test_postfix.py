"""Mail goes by SMTP through a real Postfix, and the tests read what it delivers."""

import base64
import email
import subprocess
import tempfile
from pathlib import Path

import dkim
import pytest

from tests.support.commands import json_lines, milterd
from tests.support.daemons import Milter, wait_until
from tests.support.mail import SENSITIVE, letter
from tests.support.postfix import Postfix

JOURNAL, SUSPECT = "journal@example.test", "suspect@example.test"
FORGED = b"X-Relevance-Verdict: forged\nx-relevance-verdict: forged\nX-RELEVANCE-Id: forged\n"

pytestmark = pytest.mark.usefixtures("root")


@pytest.fixture(scope="module")
def rig():
    with tempfile.TemporaryDirectory(prefix="milterd-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        with (
            Milter(folder, tag_for=JOURNAL) as milter,
            Postfix(folder / "postfix", f"unix:{milter.socket}") as postfix,
        ):
            yield milter, postfix
        milterd("verify", "--store", milter.store)


def crlf(raw):
    return raw.replace(b"\n", b"\r\n")


def relay(postfix, raw, *recipients):
    with postfix.smtp() as smtp:
        smtp.sendmail("a@example.test", recipients, crlf(raw))
    return postfix.take(len(recipients))


def test_journal_mail_is_tagged_and_captured_as_score_would_have_it(rig, tmp_path):
    milter, postfix = rig
    raw = b"X-Odd:no space\nX-Fold:  two\n\tlines\n" + letter("Advice", SENSITIVE)
    tags = email.message_from_bytes(*relay(postfix, raw, JOURNAL))
    show = ("show", tags["X-Relevance-Id"], "--store", milter.store)
    assert milterd(*show, "--raw", text=False).stdout == crlf(raw)

    (tmp_path / "sent.eml").write_bytes(raw)
    (scored,), (captured,) = json_lines("score", tmp_path / "sent.eml"), json_lines(*show)
    assert tags["X-Relevance-Verdict"] == scored["verdict"] == "relevant"
    assert tags["X-Relevance-Probability"] == f"{scored['probability']:.4f}"
    for key in ("log10_bayes_factor", "models", "text_sha256"):
        assert captured[key] == scored[key]
    assert (captured["sender"], captured["recipients"]) == ("a@example.test", [JOURNAL])
    assert "127.0.0.1" in captured["client"]
    assert captured["queue_id"] in postfix.log
    assert f"queue_id={captured['queue_id']} accepted" in milter.log


def test_mail_for_anyone_else_passes_unchanged(rig):
    raw = FORGED + letter(body=SENSITIVE)
    (delivered,) = relay(rig[1], raw, SUSPECT)
    assert delivered.endswith(raw)
    assert delivered.lower().count(b"x-relevance") == 3


def test_forged_tags_give_way_to_ours(rig):
    (delivered,) = relay(rig[1], FORGED + letter(), JOURNAL)
    assert b"forged" not in delivered
    assert email.message_from_bytes(delivered).get_all("X-Relevance-Verdict") == ["not-relevant"]


def test_one_unlisted_recipient_means_no_tag_at_all(rig):
    copies = relay(rig[1], FORGED + letter(body=SENSITIVE), JOURNAL, "friend@outside.test")
    assert [b"x-relevance" in copy.lower() for copy in copies] == [False, False]
    assert b"friend@" not in min(copies, key=lambda copy: JOURNAL.encode() not in copy)


def test_each_message_on_a_connection_gets_its_own_result(rig):
    postfix = rig[1]
    with postfix.smtp() as smtp:
        smtp.sendmail("a@example.test", JOURNAL, crlf(letter("1", SENSITIVE)))
        smtp.mail("a@example.test")
        smtp.rcpt(SUSPECT)
        smtp.rset()
        smtp.sendmail("a@example.test", JOURNAL, crlf(letter("2")))
        smtp.sendmail("a@example.test", SUSPECT, crlf(letter("3", SENSITIVE)))
    delivered = map(email.message_from_bytes, postfix.take(3))
    verdicts = {message["Subject"]: message["X-Relevance-Verdict"] for message in delivered}
    assert verdicts == {"1": "relevant", "2": "not-relevant", "3": None}


def test_dkim_still_verifies_in_the_delivery_and_in_the_capture(rig):
    milter, postfix = rig
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    public = subprocess.check_output(["openssl", "rsa", "-pubout", "-outform", "DER"], input=key)
    raw = crlf(letter("Signed", SENSITIVE).replace(b"Subject: ", b"Subject:\t folded\n  "))
    signature = dkim.sign(raw, b"s", b"example.test", key, canonicalize=(b"simple", b"simple"))
    (delivered,) = relay(postfix, (signature + raw).replace(b"\r\n", b"\n"), JOURNAL)
    id = email.message_from_bytes(delivered)["X-Relevance-Id"]
    captured = milterd("show", id, "--raw", "--store", milter.store, text=False).stdout
    for message in (delivered, captured):
        assert dkim.verify(message, dnsfunc=lambda *_, **__: b"p=" + base64.b64encode(public))


def test_odd_mail_flows(rig):
    raw = b"Subject: caf\xe9 \xff\x00\nMessage-ID: <<@@>\n\nThanks for\x00 lunch on Friday \xfe\n"
    assert b"X-Relevance-Verdict" in relay(rig[1], raw, JOURNAL)[0]


def test_stopping_lets_a_message_in_mid_flight_finish(folder):
    with (
        Milter(folder) as milter,
        Postfix(folder / "postfix", f"unix:{milter.socket}") as postfix,
        postfix.smtp() as smtp,
    ):
        smtp.ehlo()
        smtp.mail("a@example.test")
        smtp.rcpt(JOURNAL)
        assert smtp.docmd("DATA")[0] == 354
        milter.process.terminate()
        wait_until(lambda: not milter.socket.exists())
        with pytest.raises(subprocess.TimeoutExpired):
            milter.process.wait(1.5)
        smtp.send(crlf(letter()) + b".\r\n")
        assert smtp.getreply()[0] == 250
        assert b"X-Relevance-Verdict" in postfix.take()[0]
