"""Pairs each row of a sheet with its mail, and accounts for the rows that give none."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from milterd.errors import UsageError
from milterd.mail.formats import HEAD_BYTES, Format, format_of
from milterd.sources import Found, Skipped, find_mail
from milterd.sources.origin import Content, Origin
from milterd_training.labels import keys
from milterd_training.labels.sheet import Column, Sheet, named
from milterd_training.labels.vocabulary import MEANINGS, TEXT_NAMES, heading, plain

Note = Callable[[str, str], object]
"""Is told why something was left out, and what."""

_HEADER_COLUMNS = ("subject", "from", "to", "cc", "date")


def labelled_rows(
    sheet: Sheet, mail: Sequence[str], key: str | None, note: Note
) -> Iterator[tuple[Found | Skipped, bool]]:
    columns = [named(sheet.others, key)] if key else sheet.others
    if columns and (paths := list(mail) or _files_named(sheet, columns)):
        return _keyed(sheet, columns, paths, note)
    if text := _text_column(columns):
        return _written_out(sheet, text, note)
    raise UsageError(
        f"{sheet.path}: its rows name no file beside it and hold no text: "
        "give the mail with --mail or --test-mail, or the column of text with --key"
    )


def _decided(sheet: Sheet, note: Note) -> Iterator[tuple[int, bool]]:
    for row, cell in enumerate(sheet.labels.cells):
        if plain(cell) not in MEANINGS:
            note("not a label that is known here", f"{_place(sheet, row)}: {cell[:60]}")
        elif (label := MEANINGS[plain(cell)]) is None:
            note("blank or undecided", _place(sheet, row))
        else:
            yield row, label


def _place(sheet: Sheet, row: int) -> str:
    return f"{sheet.path.name} row {sheet.numbers[row]}"


def _files_named(sheet: Sheet, columns: list[Column]) -> list[str]:
    cells = (cell.replace("\\", "/") for column in columns for cell in column.cells)
    folder = sheet.path.parent
    paths = (os.path.join(folder, cell) for cell in dict.fromkeys(cells) if "\n" not in cell)
    return list(filter(os.path.isfile, paths))


def _keyed(
    sheet: Sheet, columns: list[Column], paths: list[str], note: Note
) -> Iterator[tuple[Found | Skipped, bool]]:
    """Reads the mail twice, to match it and to hand it on, rather than keep it all in memory."""
    column, matches = keys.match(columns, _readable(paths, note))
    if not any(matches):
        raise UsageError(f"{sheet.path}: no row names any of the mail: check --mail and --key")
    labels = defaultdict[str, set[bool]](set)
    for row, label in _decided(sheet, note):
        place = f"{_place(sheet, row)}: {column.cells[row][:200]}"
        if not matches[row]:
            note("matches no message", place)
        elif keys.is_ambiguous(matches[row]):
            note("matches several different messages; give more of the path", place)
        else:
            for hit in matches[row]:
                labels[hit.identity].add(label)
    for found in find_mail(paths):
        if isinstance(found, Found):
            yield from ((found, label) for label in labels.pop(found.identity, ()))


def _readable(paths: list[str], note: Note) -> Iterator[Found]:
    for item in find_mail(paths):
        if isinstance(item, Found):
            yield item
        elif item.damaged:
            note(item.reason, item.source)


def _text_column(columns: list[Column]) -> Column | None:
    choices = [column for column in columns if heading(column.name) in TEXT_NAMES]
    if len(choices := choices or columns) != 1:
        return None
    cells = [cell for cell in choices[0].cells if cell]
    is_prose = 2 * sum(" " in cell and not cell.endswith((".eml", ".msg")) for cell in cells)
    return choices[0] if is_prose > len(cells) else None


def _written_out(sheet: Sheet, text: Column, note: Note) -> Iterator[tuple[Found, bool]]:
    fields = {heading(column.name): column.cells for column in sheet.others if column is not text}
    origin = Origin(str(sheet.path), os.path.realpath(sheet.path), None)
    for row, label in _decided(sheet, note):
        headers = {name: fields[name][row] for name in _HEADER_COLUMNS if name in fields}
        if text.cells[row] or headers.get("subject"):
            content = Content([_as_mail(headers, text.cells[row])])
            yield origin.inside(f"row {sheet.numbers[row]}").found(content), label
        else:
            note("has no text", _place(sheet, row))


def _as_mail(headers: dict[str, str], text: str) -> bytes:
    lines = unicodedata.normalize("NFKC", text).splitlines()
    body = "\n".join(map(str.rstrip, lines)).encode() + b"\n"
    if not headers and format_of(body[:HEAD_BYTES]) is Format.MAIL:
        return body
    fields = {"subject": ""} | headers
    block = "".join(f"{name}: {' '.join(value.split())}\n" for name, value in fields.items())
    return block.encode() + b"\n" + body
