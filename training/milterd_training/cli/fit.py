"""`milterd-train fit`: labelled mail in, one evaluated model file out."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from milterd.errors import UsageError
from milterd.files import replacing
from milterd.parallel import cluster
from milterd.scoring import Model, model_file
from milterd.sources import Found, Skipped, find_mail
from milterd_training.corpus import read_corpus
from milterd_training.fitting import FITS, Options, fit_model
from milterd_training.methods import RECIPES


def command(
    output: Annotated[Path, typer.Option(metavar="FILE", help="Where the model is written.")],
    relevant: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Mail that matters. Repeatable.")
    ] = None,
    other: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Mail that does not. Repeatable.")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the labels in this store.")
    ] = None,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(RECIPES)}.")] = "default",
    name: Annotated[str, typer.Option(help="The model's name, shown in tags.")] = "custom",
    prior: Annotated[
        float | None,
        typer.Option(help="The share of real mail that is relevant. [default: as in training]"),
    ] = None,
    recall: Annotated[
        float, typer.Option(help="The share of relevant mail that the verdict should flag.")
    ] = 0.8,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
) -> None:
    """Learn a model from labelled mail, and evaluate it on five folds."""
    if method not in RECIPES:
        raise UsageError(f"there is no method '{method}': choose one of {', '.join(RECIPES)}")
    if output.is_dir() or not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: give --output a file name in an existing folder")
    recipe = RECIPES[method]
    options = Options(name=name, prior=prior, recall=recall)
    labelled = _labelled((find_mail(relevant or []), True), (find_mail(other or []), False))
    if store:
        from milterd_training.labels.stored import stored_labels

        stored = ((item, label) for item, label in stored_labels(store) if isinstance(item, Found))
        labelled = chain(labelled, stored)

    console = Console(stderr=True)
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn()
    progress = Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
    with cluster(scheduler), progress:
        reading = progress.add_task("Reading", total=None)
        corpus = read_corpus(labelled, [recipe.features], partial(progress.advance, reading))
        for example, reason in corpus.left_out:
            print(f"left out {example.source}: {reason}", file=sys.stderr)
        fitting = progress.add_task("Fitting", total=FITS)
        fitted = fit_model(recipe, corpus, options, partial(progress.advance, fitting))

    if store and prior is None:
        fitted.training.notes.append(
            "Labels gathered best-first overstate the relevant share, and so the probabilities. "
            "Measure the share on a random sample, and give it with --prior."
        )
    model = Model(model_file.encode(fitted))
    with replacing(output) as file:
        file.write(model.data)
    print(_summary(model))
    print(f"Wrote {output} (sha256 {model.sha256[:12]}).")


def _labelled(*sides: tuple[Iterable[Found | Skipped], bool]) -> Iterator[tuple[Found, bool]]:
    for items, label in sides:
        for item in items:
            if isinstance(item, Found):
                yield item, label
            else:
                print(f"left out {item.source}: {item.reason}", file=sys.stderr)


def _summary(model: Model) -> str:
    training = model.file.training
    quality = training.quality
    lines = [
        f"Learnt from {training.relevant:,} relevant and {training.other:,} other messages "
        f"in {training.groups:,} threads.",
        "",
        "5-fold evaluation, with threads and duplicates kept in one fold:",
        f"  Recall: relevant mail flagged      {training.recall:7.1%}",
        f"  Other mail flagged                 {training.false_positive_rate:7.1%}",
        f"  Mail read to find 80% of relevant  {quality['read80']:7.1%}",
        f"  Mail read to find 95% of relevant  {quality['read95']:7.1%}",
        f"  Average precision                  {quality['average_precision']:7.3f}",
        f"  AUC                                {quality['auc']:7.3f}",
        f"  Calibration error                  {quality['calibration_error']:7.3f}",
        "",
        f"If {model.prior:.1%} of your mail is relevant (--prior), "
        f"expect {model.expected_flagged_share:.1%} of it to be flagged.",
        *training.notes,
    ]
    return "\n".join(lines)
