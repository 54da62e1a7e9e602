"""Fits a model to the labels so far, and scores all mail with it.

The trainer is another program, so the page neither imports it nor shares its lock or its memory.
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from milterd.errors import MilterdError
from milterd.pipeline.rescore import rescore
from milterd.review.folders import draft_folder
from milterd.review.index import Index, open_validation
from milterd.review.labels import TEACHING
from milterd.review.validation import sampled_prior
from milterd.scoring import load_model

LEAST_OF_A_CLASS = 10


def obstacle(index: Index) -> str | None:
    """Why there can be no retraining now."""
    if open_validation(index.store):
        return "The model is frozen until the validation ends."
    counts = Counter(label for (label,) in index.rows(f"SELECT label FROM items WHERE {TEACHING}"))
    lacking = [
        f"{LEAST_OF_A_CLASS - counts[label]} more {label.replace('-', ' ')}"
        for label in ("relevant", "not-relevant")
        if counts[label] < LEAST_OF_A_CLASS
    ]
    return f"Retraining needs {' and '.join(lacking)}." if lacking else None


def retrain(index: Index) -> Iterator[str]:
    """Yields what it is doing, often. It may be dropped at any yield."""
    _refuse_if_barred(index)
    store = index.store
    with draft_folder(store.derived_folder) as folder:
        path = folder / "case.model"
        options = [f"--store={store.folder}", f"--output={path}", "--name=case"]
        if prior := sampled_prior(store):
            options.append(f"--prior={prior:.6g}")
        yield from _fit(options)
        # The model holds words of its mail, which must not return after a purge.
        _refuse_if_barred(index)
        model = load_model(str(path))
    for counts in rescore(store, model):
        yield f"Scoring: {counts['rescored']:,} done"
    for _ in index.follow():
        yield "Ranking"


def _refuse_if_barred(index: Index) -> None:
    index.refuse_if_purged()
    if reason := obstacle(index):
        raise MilterdError(reason)


def _fit(options: list[str]) -> Iterator[str]:
    command = [str(Path(sys.executable).with_name("milterd-train")), "fit", *options]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace"
    ) as trainer:
        try:
            while True:
                yield "Training"
                try:
                    complaints = trainer.communicate(timeout=0.2)[1].splitlines()
                    break
                except subprocess.TimeoutExpired:
                    continue
        finally:
            trainer.terminate()
    if trainer.returncode:
        raise MilterdError(complaints[-1] if complaints else "the trainer was stopped")
