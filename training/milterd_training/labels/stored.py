"""The labels that reviewers gave in a store."""

from collections.abc import Iterator
from pathlib import Path

from milterd.review import trainable
from milterd.sources import Found, Skipped
from milterd.sources.stores import _copy
from milterd.store import Store


def stored_labels(folder: Path) -> Iterator[tuple[Found | Skipped, bool]]:
    """Standing labels only, and never of mail that is undecided or may be privileged."""
    with Store(folder) as store:
        for capture in trainable(store):
            assert capture.label
            yield _copy(store, capture, str(folder)), capture.label.value == "relevant"
