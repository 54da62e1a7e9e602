"""How the commands on a store grow with it."""

import shutil

from benchmarks.batch import MILTERD
from benchmarks.measure import report, run
from benchmarks.milter import by_name, race
from benchmarks.workload import repeated
from tests.support.daemons import Milter

SIZES = (20_000, 200_000)


def growth(workload):
    for count in SIZES:
        folder = workload.scratch()
        mbox, store = folder / "mail.mbox", folder / "store"
        with mbox.open("wb") as file:
            for raw in repeated(workload.small, count):
                quoted = raw.replace(b"\nFrom ", b"\n>From ")
                file.write(b"From a@example.test Mon Mar  2 08:00:00 2026\n%s\n\n" % quoted)
        for name, arguments in {
            "replay": ["replay", mbox],
            "list": ["list", "--json"],
            "verify": ["verify"],
            "rescore": ["rescore", "--model", workload.model],
            "export csv": ["export", "--format", "csv", "--output", folder / "export.csv"],
            "export mbox": ["export", "--format", "mbox", "--output", folder / "export.mbox"],
        }.items():
            done = run(MILTERD, *arguments, "--store", store)
            report(f"{count:,} messages, {name}", seconds=done.seconds, MB=done.peak_mb)
            if name == "replay":
                sizes = {
                    "mail": mbox.stat().st_size,
                    "store": (store / "evidence.db").stat().st_size,
                }
                report("  bytes a message", **{key: size / count for key, size in sizes.items()})
    with (
        Milter(workload.scratch(), "--model", workload.model) as empty,
        Milter(folder, "--model", workload.model) as full,
    ):
        # The gap is smaller than the noise of a few rounds.
        letters = list(repeated(workload.labelled["ham"] + workload.labelled["spam"], 21_000))
        race("capture", by_name(**{"new store": empty, "full store": full}), letters, turns=21)
    shutil.rmtree(folder)
