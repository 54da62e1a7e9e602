"""`score`, `replay`, `watch` and `fit` beside bogofilter."""

import random
import re
import shutil
import time
from functools import partial
from statistics import median

from benchmarks.measure import memory_mb, report, run
from benchmarks.workload import repeated
from milterd.mail import read_mail
from tests.support.commands import BIN
from tests.support.daemons import Daemon, wait_until
from tests.support.mail import compose, make_maildir, write_letters

MILTERD, TRAINER = BIN / "milterd", BIN / "milterd-train"
FILES = {"small": 30_000, "large": 3_000}
TRAINING_FILES = 60_000
ROUNDS = 7
# A look at a family's memory stalls it, and that of a batch job is level.
timed = partial(run, sampling_seconds=2)


def bogofilter(wordlist, flag, folder):
    names = "".join(f"{file}\n" for file in sorted(folder.iterdir()))
    return run("bogofilter", "-C", "-d", wordlist, flag, "-b", input=names, statuses=(0, 1, 2))


def train_bogofilter(workload, folders):
    wordlist = workload.scratch()
    runs = [bogofilter(wordlist, "-s", folders["spam"]), bogofilter(wordlist, "-n", folders["ham"])]
    return wordlist, sum(each.seconds for each in runs)


def against_bogofilter(workload):
    wordlist, _ = train_bogofilter(workload, workload.training)
    for size, letters in workload.sizes().items():
        maildir = make_maildir(workload.scratch())
        write_letters(maildir / "cur", repeated(letters, FILES[size]))
        rounds = [_round(workload, wordlist, maildir, FILES[size]) for _ in range(ROUNDS)]
        for name in rounds[0]:
            seconds = median(each[name][0] for each in rounds)
            ratios = [each["bogofilter"][0] / each[name][0] for each in rounds]
            peak = max(each[name][1] for each in rounds)
            share = median(each["score --json"][0] / each[name][0] for each in rounds)
            figures = {"msgs/s": FILES[size] / seconds, "MB": peak, "of score": share}
            figures |= {"times bogofilter": median(ratios), "from": min(ratios), "to": max(ratios)}
            report(f"{FILES[size]:,} {size}, {name}", **figures)
        shutil.rmtree(maildir)


def _round(workload, wordlist, maildir, count):
    folder, model = workload.scratch(), ("--model", workload.model)
    runs = {
        "bogofilter": bogofilter(wordlist, "-TT", maildir / "cur"),
        "score --json": timed(MILTERD, "score", maildir, "--json", *model),
        "score": timed(MILTERD, "score", maildir, *model),
        "replay": timed(MILTERD, "replay", maildir, "--store", folder / "replayed", *model),
    }
    started = time.perf_counter()
    with Daemon(folder, "watch", maildir, "--store", folder / "watched", *model) as watcher:
        # By the log, since scraping the metrics this often would slow the watcher down.
        wait_until(lambda: sum(map(int, re.findall(r"captured (\d+)", watcher.log))) == count)
        runs["watch"] = time.perf_counter() - started, memory_mb(watcher.process.pid)
    shutil.rmtree(folder)
    return runs


def training(workload):
    folder, total = workload.scratch(), sum(map(len, workload.labelled.values()))
    folders = {
        label: write_letters(folder / label, repeated(mail, TRAINING_FILES * len(mail) // total))
        for label, mail in workload.labelled.items()
    }
    _, seconds = train_bogofilter(workload, folders)
    classes = ("--relevant", folders["spam"], "--other", folders["ham"])
    fit = run(TRAINER, "fit", *classes, "--output", folder / "model")
    report(f"{TRAINING_FILES:,} messages, bogofilter", seconds=seconds)
    report(f"{TRAINING_FILES:,} messages, fit", seconds=fit.seconds, MB=fit.peak_mb)
    shutil.rmtree(folder)


def single_messages(workload):
    prose = " ".join(read_mail(raw).body for raw in workload.small[:500]).encode("ascii", "ignore")
    with_file = compose()
    with_file.add_attachment(random.Random(0).randbytes(37 << 20), "application", "octet-stream")
    messages = {
        "one small message": workload.small[0],
        "50 MB of text": b"Subject: Minutes\n\n" + (prose * 100)[: 50 << 20],
        "50 MB with an attachment": with_file.as_bytes(),
    }
    for name, raw in messages.items():
        folder = write_letters(workload.scratch(), [raw])
        for command in (["score"], ["replay", "--store", workload.scratch()]):
            runs = [run(MILTERD, *command, folder) for _ in range(ROUNDS)]
            seconds = (
                median(each.seconds for each in runs) if command == ["score"] else runs[0].seconds
            )
            report(f"{name}, {command[0]}", seconds=seconds, MB=max(each.peak_mb for each in runs))
