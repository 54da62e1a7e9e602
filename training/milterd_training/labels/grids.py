"""Turns a file of labels into rows of text cells: Excel, CSV, a TREC spam index or qrels."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path

from milterd.errors import UsageError
from milterd.mail.charsets import to_text
from milterd_training.labels.vocabulary import COLUMN_NAMES, decision, plain

Row = tuple[int, list[str]]
"""The number that a spreadsheet shows beside a row, and its cells."""

MOST_BYTES = 500 << 20

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INDEX_LINE = re.compile(r"(spam|ham) +([^\s,;|][^\t]*)", re.IGNORECASE)
_QRELS_LINE = re.compile(r"([^\s,;]+)\s+(?:Q0|\d+)\s+(\S+)\s+(-?\d+)(?:\s+[\d.]+)*", re.IGNORECASE)


def read_grids(path: Path, topic: str | None) -> dict[str, list[Row]]:
    """The rows that are not empty, by worksheet. `topic` chooses among those of a qrels file."""
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"it is larger than {MOST_BYTES >> 20} MB: name the mail by path instead")
    data = path.read_bytes()
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _worksheets(data)
    text = to_text(data)
    return {"": _trec(text, topic) or _delimited(text)}


def _worksheets(data: bytes) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        return {
            name: _tidy(
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
            )
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise UsageError(f"cannot open it ({error}): save it as .xlsx or .csv") from None


def _trec(text: str, topic: str | None) -> list[Row]:
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not line.startswith("#")]
    if index := _all_matching(_INDEX_LINE, lines):
        return [(0, ["label", "path"]), *index]
    if not (qrels := _all_matching(_QRELS_LINE, lines)):
        return []
    topics = list(dict.fromkeys(cells[0] for _, cells in qrels))
    if topic not in topics and (topic or len(topics) > 1):
        raise UsageError(f"choose one of its topics with --topic: {', '.join(topics[:20])}")
    topic = topic or topics[0]
    return [(0, ["id", topic])] + [
        (number, [document, "" if int(grade) < 0 else "yes" if int(grade) else "no"])
        for number, (own_topic, document, grade) in qrels
        if own_topic == topic
    ]


def _all_matching(pattern: re.Pattern[str], lines: list[tuple[int, str]]) -> list[Row]:
    rows = []
    for number, line in lines:
        if not (match := pattern.fullmatch(line)):
            return []
        rows.append((number, list(match.groups())))
    return rows


def _delimited(text: str) -> list[Row]:
    csv.field_size_limit(MOST_BYTES)
    delimiter = max(",;\t|", key=lambda delimiter: _labels_in(text[: 1 << 20], delimiter))
    records: list[list[str]] = []
    try:
        records.extend(_records(text, delimiter))
    except csv.Error:
        raise UsageError(
            f"row {len(records) + 1} has a stray or unclosed quotation mark: mend or remove it"
        ) from None
    return _tidy(records)


def _labels_in(text: str, delimiter: str) -> int:
    """The right delimiter sets labels and headings apart, whatever else the cells hold."""
    count = 0
    with suppress(csv.Error):
        for cells in _records(text, delimiter):
            count += len(cells) > 1 and any(map(_is_known, cells))
    return count


def _is_known(cell: str) -> bool:
    return decision(cell) is not None or plain(cell) in COLUMN_NAMES


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    # Were it not strict, one stray quotation mark would silently swallow the rows after it.
    lines = (line.rstrip(" \n") + "\n" for line in StringIO(text, newline=None))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _tidy(records: Iterable[Iterable[object]]) -> list[Row]:
    rows = ((number, list(map(_text, record))) for number, record in enumerate(records, 1))
    return [(number, cells) for number, cells in rows if any(cells)]


def _text(value: object) -> str:
    """Excel keeps a document's number, like any other, as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
