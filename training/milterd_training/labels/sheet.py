"""Finds the table in a grid of cells: its header, and the column that holds the labels."""

from itertools import zip_longest
from pathlib import Path

from msgspec import Struct

from milterd.errors import UsageError
from milterd_training.labels.grids import Row, read_grids
from milterd_training.labels.vocabulary import (
    COLUMN_NAMES,
    LABEL_NAMES,
    MEANINGS,
    decision,
    heading,
    plain,
)

HEADER_WITHIN = 50


class Column(Struct):
    name: str
    cells: list[str]


class Sheet(Struct):
    path: Path
    numbers: list[int]
    """Of the rows, as the user sees them."""
    labels: Column
    others: list[Column]


def read_sheet(path: Path, column: str | None, worksheet: str | None) -> Sheet:
    try:
        rows = _worksheet(read_grids(path, column), worksheet)
        numbers, columns = _columns(rows, column)
        labels = named(columns, column) if column else _label_column(columns)
        if decision(heading(labels.name)) is False and not column:
            raise UsageError(
                f"under '{labels.name}', a yes could mean either class: "
                "head the column 'label', and write relevant or not relevant in it"
            )
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read the labels in {path}: {error.strerror}") from None
    return Sheet(path, numbers, labels, [other for other in columns if other is not labels])


def named(columns: list[Column], name: str) -> Column:
    matches = [column for column in columns if heading(column.name) == heading(name)]
    if len(matches) > 1:
        raise UsageError(f"{len(matches)} columns are headed '{name}': rename all but one")
    if not matches:
        raise UsageError(f"there is no column '{name}'; the columns are {_names(columns)}")
    return matches[0]


def _worksheet(grids: dict[str, list[Row]], wanted: str | None) -> list[Row]:
    names = [
        name
        for name, rows in grids.items()
        if (heading(name) == heading(wanted) if wanted else _has_labels(rows))
    ]
    if len(names) == 1:
        return grids[names[0]]
    if names or wanted:
        raise UsageError(f"choose a worksheet with --worksheet: {', '.join(names or grids)}")
    raise UsageError(
        "found no labels: give each row a file name, Message-ID, hash or text, and in another "
        "column Responsive or Not Responsive, yes or no, 1 or 0, or spam or ham"
    )


def _has_labels(rows: list[Row]) -> bool:
    return any(len(cells) > 1 and decision(cell) is not None for _, cells in rows for cell in cells)


def _columns(rows: list[Row], wanted: str | None) -> tuple[list[int], list[Column]]:
    known = COLUMN_NAMES | {heading(wanted or "label")}

    def likeness_to_header(row: Row) -> tuple[bool, int, int]:
        filled = [heading(cell) for cell in row[1] if cell]
        # `Responsive` may head a column or be a label in it, so alone it proves nothing.
        names = {name for name in filled if name in known}
        return len(filled) > 1, len(names) if names - MEANINGS.keys() else 0, len(filled)

    top = max(rows[:HEADER_WITHIN], key=likeness_to_header)
    is_header = likeness_to_header(top)[1] or not _has_labels([top])
    header = top[1] if is_header else []
    below = rows[rows.index(top) + 1 :] if is_header else rows
    body = [(number, cells) for number, cells in below if cells != header]
    if not body:
        raise UsageError("it has a header but no rows")
    columns = zip_longest(header, *(cells for _, cells in body), fillvalue="")
    return [number for number, _ in body], [
        Column(name or f"column {place}", cells)
        for place, (name, *cells) in enumerate(columns, 1)
        if name or any(cells)
    ]


def _label_column(columns: list[Column]) -> Column:
    by_name = [column for column in columns if heading(column.name) in LABEL_NAMES]
    choices = (
        list(filter(_holds_labels, by_name)) or by_name or list(filter(_holds_labels, columns))
    )
    if len(choices) != 1:
        raise UsageError(
            f"say with --column which of these holds the labels: {_names(choices or columns)}"
        )
    return choices[0]


def _holds_labels(column: Column) -> bool:
    filled = [plain(cell) for cell in column.cells if cell]
    return 2 * sum(cell in MEANINGS for cell in filled) > len(filled)


def _names(columns: list[Column]) -> str:
    return ", ".join(f"'{column.name[:40]}'" for column in columns[:20])
