"""The labels that reviewers gave in a store."""

from collections.abc import Iterator
from pathlib import Path

from milterd.review import trainable
from milterd.sources import Found, Skipped
from milterd.sources.origin import Content, Origin
from milterd.store import Store


def stored_labels(folder: Path) -> Iterator[tuple[Found | Skipped, bool]]:
    """Standing labels only, and never of mail that is undecided or may be privileged."""
    with Store(folder) as store:
        for capture in trainable(store):
            origin = Origin(str(folder), str(folder), None).inside(f"record {capture.id}")
            label = capture.label is not None and capture.label.value == "relevant"
            found = origin.found(Content([store.content(capture.arrival.sha256)]))
            if found.sha256 == capture.arrival.sha256:
                yield found, label
            else:
                yield origin.damaged("its bytes are altered; run milterd verify"), label
