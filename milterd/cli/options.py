"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings in TOML; options override them.")
]
CaseStore = Annotated[Path, Option("--store", metavar="DIR", help="The case's store.")]
NewStore = Annotated[
    str | None, Option("--store", metavar="DIR", help="Where evidence is kept; created if new.")
]
NoStore = Annotated[bool, Option("--no-store", help="Keep no evidence.")]
Out = Annotated[str | None, Option(metavar="MAILDIR", help="Deliver tagged copies here.")]
ModelName = Annotated[
    str | None,
    Option(
        "--model",
        metavar="MODEL",
        help="A model file, or sensitive (the default), sensitive-bayes or spam.",
    ),
]
Prior = Annotated[
    float | None,
    Option(metavar="SHARE", help="The share of mail that is relevant, such as 0.05."),
]
MetricsAddress = Annotated[
    str | None,
    Option(
        "--metrics",
        metavar="HOST:PORT|off",
        help="Where Prometheus scrapes; by default 127.0.0.1:9464 for serve and :9465 for watch.",
    ),
]
OnlyCustodian = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=ADDRESS,...", help="Capture only mail that involves this person; repeatable."
    ),
]
Custodian = Annotated[
    str | None, Option(metavar="NAME", help="Whose mail this is; by default taken from the source.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
