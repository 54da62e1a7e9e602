"""Mail written for the tests."""

from email.message import EmailMessage
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples" / "mail"

SENSITIVE = (
    "This is privileged and confidential legal advice on the investigation. Our attorneys say "
    "that the commission may order refunds, so do not forward the settlement agreement."
)
HARMLESS = (
    "Thanks for lunch on Friday. Let me know when you are free again and have a great weekend."
)


def compose(subject="Hello", body=HARMLESS, **headers):
    message = EmailMessage()
    fields = {"From": "a@example.test", "To": "b@example.test", "Subject": subject}
    for name, value in (fields | {k.replace("_", "-"): v for k, v in headers.items()}).items():
        message[name] = value
    message.set_content(body)
    return message


def letter(subject="Hello", body=HARMLESS, **headers):
    return compose(subject, body, **headers).as_bytes()


def write_letters(folder, letters):
    folder.mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(letters):
        (folder / f"{number:05}.eml").write_bytes(raw)
    return folder


def make_maildir(folder):
    for name in ("tmp", "new", "cur"):
        (folder / name).mkdir(parents=True)
    return folder


def deliver(maildir, name, raw):
    (maildir / "tmp" / name).write_bytes(raw)
    return (maildir / "tmp" / name).rename(maildir / "new" / name)


def journal_report(original, envelope, subject="Hello"):
    return (
        (
            f"From: exchange@example.test\nTo: journal@example.test\nSubject: {subject}\n"
            'X-MS-Journal-Report: \nContent-Type: multipart/mixed; boundary="report"\n\n'
            f"--report\nContent-Type: text/plain\n\n{envelope}\n"
            "--report\nContent-Type: message/rfc822\n\n"
        ).encode()
        + original
        + b"\n--report--\n"
    )
