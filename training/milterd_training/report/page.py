"""Fills in the report's template. Every value is escaped, and the page may load or run nothing."""

import re
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from milterd.cli.terminal import percent, place, printable
from milterd_training.corpus import Corpus
from milterd_training.evaluation import tables
from milterd_training.evaluation.results import Evaluation
from milterd_training.evaluation.trials import Trial
from milterd_training.labels import Labels
from milterd_training.methods import RECIPES
from milterd_training.report import plots
from milterd_training.report.words import Vocabulary

EXCERPT = 260


def render(
    evaluation: Evaluation,
    trial: Trial,
    corpus: Corpus,
    tested: Labels,
    words: Sequence[str],
) -> str:
    """The page is about the evaluation's first method, whose trial this is."""
    result, table = evaluation.results[0], corpus.tables[RECIPES["default"].features]
    vocabulary = Vocabulary(corpus, table)
    telling = {label: vocabulary.telling(label) for label in (True, False)}
    words = words or [each.word for each in telling[True][:2] + telling[False][:1]]
    mistaken = {mistake.sha256 for mistake in result.missed + result.false_alarms}
    templates = Environment(
        loader=PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"count": "{:,}".format, "percent": percent, "printable": printable}
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        result=result,
        trial=trial,
        ranked=sorted(evaluation.results, key=lambda r: -r.figures["average_precision"]),
        lengths=plots.lengths(table.lengths, corpus.labels),
        telling=telling,
        courses=vocabulary.courses(words),
        excerpts={sha256: _excerpt(mail.body) for sha256, mail in tested.mail_with(mistaken)},
        place=place,
        plots=plots,
        tables=tables,
    )


def _excerpt(body: str) -> str:
    without_rules = re.sub(r"[-_=*]{3,}", " ", body[: 20 * EXCERPT])
    text = " ".join(without_rules.split())
    return text if len(text) <= EXCERPT else text[:EXCERPT] + "…"
