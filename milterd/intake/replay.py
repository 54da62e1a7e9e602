"""Feeds archives through the pipeline, and accounts for every message in them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from milterd.pipeline import Message, Pipeline
from milterd.pipeline.steps import ALREADY_CAPTURED
from milterd.sources import Found, Skipped
from milterd.sources.origin import digest
from milterd.store.records import Arrival, Route


def origin_of(identity: str) -> str:
    """Short, since it is indexed, and opaque, since it outlives a purge."""
    return digest(identity)[:32]


def message_from(found: Found, route: Route) -> Message:
    arrival = found.earlier or Arrival(
        route=route,
        sha256=found.sha256,
        size=found.size,
        refused=found.raw is None,
        source=found.source,
        position=found.position,
        converted_from=found.converted_from,
        container_sha256=found.container_sha256,
    )
    arrival = replace(arrival, custodian=found.custodian)
    return Message(arrival, found.raw or b"", origin_of(found.identity))


def replay(
    findings: Iterable[Found | Skipped],
    pipeline: Pipeline,
    store_id: str | None,
    on_skipped: Callable[[Skipped], None],
) -> Iterator[Counter[str]]:
    """Yields the running count of outcomes whenever a batch is safe on disk."""
    outcomes: Counter[str] = Counter()

    def messages() -> Iterator[Message]:
        for found in findings:
            if isinstance(found, Skipped):
                on_skipped(found)
            elif _was_first_captured_in(found, store_id):
                outcomes[ALREADY_CAPTURED] += 1
            else:
                yield message_from(found, "replay")

    for batch in pipeline.process_all(messages()):
        outcomes.update(message.outcome for message in batch)
        yield outcomes
    yield outcomes


def _was_first_captured_in(found: Found, store_id: str | None) -> bool:
    first = found.earlier.first_capture if found.earlier else None
    return first is not None and first.store == store_id
