"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from milterd.errors import UsageError

Relevant = Annotated[
    list[str] | None, Option(metavar="PATH", help="Mail that matters. Repeatable.")
]
Other = Annotated[list[str] | None, Option(metavar="PATH", help="Mail that does not. Repeatable.")]
Sheet = Annotated[
    Path | None,
    Option("--labels", metavar="FILE", help="Labels in CSV, Excel, a TREC spam index or qrels."),
]
MailPaths = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="The mail that --labels names, if not at its paths. Repeatable."),
]
LabelColumn = Annotated[
    str | None,
    Option("--column", "--topic", metavar="NAME", help="The column or qrels topic of the labels."),
]
KeyColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column that names or holds each message.")
]
Worksheet = Annotated[str | None, Option(metavar="NAME", help="The Excel worksheet to read.")]
LabelStore = Annotated[Path | None, Option(metavar="DIR", help="Use the labels in this store.")]

TestRelevant = Annotated[
    list[str] | None, Option(metavar="PATH", help="Like --relevant, for a corpus to test on.")
]
TestOther = Annotated[
    list[str] | None, Option(metavar="PATH", help="Like --other, for a corpus to test on.")
]
TestSheet = Annotated[
    Path | None, Option(metavar="FILE", help="Like --labels, for a corpus to test on.")
]
TestMail = Annotated[
    list[str] | None, Option(metavar="PATH", help="Like --mail, for a corpus to test on.")
]

Recall = Annotated[
    float, Option(metavar="SHARE", help="The share of relevant mail that the verdict should flag.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="Another number draws other folds.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
JsonFile = Annotated[Path | None, Option(metavar="FILE", help="Also write the results as JSON.")]


def check_writable(*paths: Path | None) -> None:
    """Before the work, so that a slip in a name does not waste it."""
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            raise UsageError(f"cannot write {path}: give a file name in an existing folder")
