"""Writes reviewers' decisions to the chain, and says which of them a model may learn from."""

from collections.abc import Iterator

from milterd.errors import MilterdError
from milterd.review.index import Index
from milterd.review.records import Clearance
from milterd.store import Capture, Store
from milterd.store.records import Label

# An open validation's sample must not teach the model that it judges.
TEACHING = "label IN ('relevant', 'not-relevant') AND NOT aside AND NOT refused AND place IS NULL"


def decide(index: Index, item: int, decision: Label | Clearance) -> None:
    """Records it about every copy, so that it outlasts the purge of any one of them."""
    copies = [id for (id,) in index.rows("SELECT id FROM copies WHERE item = :item", item=item)]
    with index.store.writing() as writer:
        if not (present := index.store.unpurged(copies)):
            raise MilterdError(f"the store holds no message {item}")
        for copy in sorted(present):
            writer.append(decision, about=copy)
    index.follow_decisions()


def trainable(store: Store) -> Iterator[Capture]:
    """One copy of each message labelled relevant or not, unless it may be privileged."""
    with Index(store) as index:
        query = f"SELECT copy FROM items JOIN decisions ON record = labelled WHERE {TEACHING}"
        copies = sorted(copy for (copy,) in index.complete().rows(query))
    return (capture for capture in map(store.capture, copies) if capture and capture.label)
