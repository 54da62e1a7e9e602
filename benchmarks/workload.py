"""The mail that the benchmarks use, drawn from a corpus of ham and spam."""

import html
import random
import tempfile
from email.message import EmailMessage
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

from milterd.mail import read_mail
from milterd.mail.headers import locate
from tests.support.commands import milterd_train
from tests.support.mail import write_letters


class Workload:
    """Half of the corpus trains each filter, and the other half is what they are timed on."""

    def __init__(self, corpus, folder):
        self.folder = folder
        draw = random.Random(7)
        self.labelled, self.small, self.training = {}, [], {}
        for label in ("spam", "ham"):
            files = sorted(file for file in (corpus / label).rglob("*") if file.is_file())
            letters = [_without_from_line(file.read_bytes()) for file in files]
            draw.shuffle(letters)
            self.labelled[label] = letters
            self.training[label] = write_letters(folder / label, letters[::2])
            self.small += letters[1::2]
        draw.shuffle(self.small)

    @cached_property
    def model(self):
        spam, ham, model = self.training["spam"], self.training["ham"], self.folder / "spam.model"
        milterd_train("fit", "--relevant", spam, "--other", ham, "--output", model)
        return model

    @cached_property
    def large(self):
        return [_as_newsletter(raw, seed) for seed, raw in enumerate(self.small[:600])]

    def sizes(self):
        return {"small": self.small, "large": self.large}

    def scratch(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o755)
        return folder


def repeated(letters, count):
    """Each copy gets bytes of its own, so that a store cannot share them."""
    for number, raw in enumerate(islice(cycle(letters), count)):
        yield b"X-Copy: %d\n%s" % (number, raw)


def _without_from_line(raw):
    return raw[locate(raw)[0] :]


def _as_newsletter(raw, seed):
    """About 320 KB: the text, a styled HTML twin and a photograph."""
    mail = read_mail(raw)
    lines = mail.body[:8000].splitlines() or [""]
    style = "margin:0;padding:6px 18px;font:15px/22px Helvetica,sans-serif;color:#333"
    rows = [f'<tr><td style="{style}">{html.escape(line)}</td></tr>' for line in lines * 300]
    message = EmailMessage()
    message["From"], message["To"] = "news@example.test", "reader@example.test"
    message["Subject"] = f"Newsletter {seed}"
    message.set_content("\n".join(lines))
    message.add_alternative("<table>\n{}\n</table>".format("\n".join(rows[:300])), "html")
    photograph = random.Random(seed).randbytes(200_000)
    message.add_attachment(photograph, "image", "jpeg", filename="photograph.jpg")
    return message.as_bytes()
