"""Finds mail that belongs together: threads, copies and near-copies.

Were such mail split between training and test, a model would be credited for its memory.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from milterd.mail.message import Mail
from milterd.scoring.rows import Integers
from milterd_training.table import Table

_MESSAGE_ID = re.compile(rb"<[^<>\s]+@[^<>\s]+>")
_REPLY_MARKS = re.compile(r"(?:\s*(?:(?:re|fwd?|aw|wg|sv|tr)(?:\[\d+\])?\s*:|\[[^\]]*\]))*+")

BANDS = 8
HASHES_PER_BAND = 4
NEAR_COPY = 0.8
"""The least share of two messages' distinct words that near-copies have in common."""


def thread_keys(mail: Mail) -> list[str]:
    """Messages that share any of these are in one thread."""
    fields = ("message-id", "in-reply-to", "references")
    linked = b" ".join(map(mail.headers.raw, fields))
    keys = [identifier.decode("latin-1") for identifier in _MESSAGE_ID.findall(linked)]
    subject = " ".join(_REPLY_MARKS.sub("", mail.subject.casefold(), count=1).split())
    return keys if subject in ("", "(no subject)") else [*keys, f"subject {subject}"]


def group(keys: Sequence[Iterable[Hashable]], wording: Table) -> Integers:
    first_with: dict[Hashable, int] = {}
    links = [
        (message, first_with.setdefault(key, message))
        for message, own in enumerate(keys)
        for key in own
    ]
    ends = np.vstack([np.array(links, np.intp).reshape(-1, 2), *_near_copies(wording)]).T
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(keys), len(keys)))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _near_copies(wording: Table) -> Iterator[Integers]:
    """MinHash: messages that agree on one band of hashes are compared on all of them."""
    worded = np.flatnonzero(np.diff(wording.entries.indptr))
    starts = wording.entries.indptr[worded]
    columns = wording.entries.indices.astype(np.intp)
    checksums = np.array([crc32(term.encode()) for term in wording.terms], np.uint64)
    multipliers = np.random.default_rng(0).integers(
        1 << 64, size=BANDS * HASHES_PER_BAND, dtype="u8"
    )
    hashes = ((checksums * (multiplier | 1) >> 32).astype(np.uint32) for multiplier in multipliers)
    signatures = np.column_stack([np.minimum.reduceat(h.take(columns), starts) for h in hashes])
    for band in np.hsplit(signatures, BANDS):
        _, first, bucket = np.unique(band, axis=0, return_index=True, return_inverse=True)
        partner = first[bucket.ravel()]
        alike = (signatures == signatures[partner]).mean(axis=1) >= NEAR_COPY
        yield np.column_stack([worded[alike], worded[partner[alike]]])
