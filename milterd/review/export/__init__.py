"""Writes mail out of a case, a message at a time. An export appears whole or not at all."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from milterd.errors import UsageError
from milterd.review.export.concordance import write_dat
from milterd.review.export.mbox import write_mbox
from milterd.review.export.selection import Selection
from milterd.review.export.spreadsheet import write_csv

__all__ = ["FORMATS", "Selection", "export"]

FORMATS: dict[str, Callable[[Selection, Path], None]] = {
    "csv": write_csv,
    "dat": write_dat,
    "mbox": write_mbox,
}


def export(selection: Selection, format: str, output: Path) -> Counter[str]:
    """Returns the selection's counts."""
    if os.path.lexists(output):
        raise UsageError(f"{output} exists, and an export replaces nothing; choose a new name")
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: its folder does not exist")
    FORMATS[format](selection, output)
    return selection.counts
