from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from milterd.cli import options
from milterd.errors import UsageError

REMARKS = {
    "withheld": "withheld as privileged, or set aside and not cleared",
    "refused": "left out: they were refused as too large, so their bytes were never kept",
    "untagged": "had X-Relevance headers, which were removed; --keep-tags keeps them",
    "tagged": "still show X-Relevance headers, perhaps in a quoted or enclosed message",
}


def command(
    store: options.CaseStore,
    format: Annotated[
        Literal["csv", "dat", "mbox"], Option(help="What to write.", case_sensitive=False)
    ],
    output: Annotated[Path, Option(metavar="PATH", help="A new file; for dat, a new folder.")],
    search: Annotated[str, Option(metavar="TEXT", help="As on the review page.")] = "",
    person: Annotated[str, Option(metavar="WHO", help="An address, @domain or name.")] = "",
    custodian: Annotated[str, Option(metavar="NAME", help="Only this custodian's copies.")] = "",
    since: Annotated[str, Option(metavar="DATE", help="From this day on.")] = "",
    before: Annotated[str, Option(metavar="DATE", help="Before this day.")] = "",
    verdict: Annotated[str, Option(metavar="WHICH", help="relevant, not-relevant, unscored.")] = "",
    label: Annotated[
        str, Option(metavar="WHICH", help="relevant, not-relevant, undecided, none.")
    ] = "",
    with_scores: Annotated[
        bool, Option("--with-scores", help="Put scores and labels in a dat or mbox too.")
    ] = False,
    keep_tags: Annotated[
        bool, Option("--keep-tags", help="Keep X-Relevance headers that came with the mail.")
    ] = False,
    prefix: Annotated[str, Option(metavar="TEXT", help="Of control numbers.")] = "MAIL",
    first_number: Annotated[int, Option(metavar="N", min=0, help="Of control numbers.")] = 1,
) -> None:
    """Export all mail, or what matches. Mail that is or may be privileged stays out."""
    from milterd.review.export import Selection, export
    from milterd.review.index import Index
    from milterd.review.privilege import counsel_of
    from milterd.review.queries import Filters
    from milterd.store import Store

    filters = Filters(
        search=search,
        person=person,
        custodian=custodian,
        since=since,
        before=before,
        verdict=verdict.lower(),
        label=label.lower(),
    )
    if output.resolve().is_relative_to(store.resolve()):
        raise UsageError(f"{output} lies inside the store; choose a place outside it")
    with Store(store) as case, Index(case) as index:
        selection = Selection(index, filters, with_scores, keep_tags, prefix, first_number)
        counts = export(selection, format, output)
        print(f"Exported {counts['exported']:,} message(s) to {output}.")
        if not any(counts.values()):
            print("Nothing in the store matches: check the filters, and that mail is labelled.")
        for name, remark in REMARKS.items():
            if counts[name] and not (format == "csv" and name.endswith("tagged")):
                print(f"{counts[name]:,} {remark}.")
        if not counsel_of(case):
            print("No counsel is listed, so only labels mark privilege; see review --counsel.")
