"""Questions put to the index. Values are always bound, never written into the SQL."""

from collections.abc import Iterator
from datetime import UTC
from sqlite3 import Row
from typing import get_args

from msgspec import Struct

from milterd.dates import parse_date
from milterd.errors import UsageError
from milterd.pipeline.addresses import AddressList
from milterd.review.index import Index
from milterd.review.index_file import QUEUES
from milterd.review.privilege import counsel_of
from milterd.review.records import Census
from milterd.review.search import parse_search, phrase
from milterd.store.records import LabelValue

PAGE = 50
THREAD = 30
LABELS = (*get_args(LabelValue), "none")
VERDICTS = ("relevant", "not-relevant", "unscored")

_MATCHES = "(SELECT rowid FROM words WHERE words MATCH :{})"
_CONDITIONS = {
    "wanted": f"id IN {_MATCHES.format('wanted')}",
    "unwanted": f"id NOT IN {_MATCHES.format('unwanted')}",
    "name": f"id IN {_MATCHES.format('name')}",
    "address": "id IN (SELECT item FROM people WHERE address = :address AND NOT quoted)",
    "custodian": "id IN (SELECT item FROM copies WHERE custodian = :custodian)",
    "since": "date >= :since",
    "before": "date < :before",
    "verdict": "verdict = :verdict",
    "label": "coalesce(label, 'none') = :label",
}
_ITEM = (
    "SELECT *, (SELECT count(*) FROM copies WHERE item = items.id) AS copies"
    " FROM items JOIN details USING (id)"
)


class Filters(Struct, kw_only=True):
    """As typed. All that are not empty must match."""

    search: str = ""
    person: str = ""
    custodian: str = ""
    since: str = ""
    before: str = ""
    verdict: str = ""
    label: str = ""

    def sql(self) -> tuple[str, dict[str, str]]:
        """A condition on `items`, and its values."""
        search, person = parse_search(self.search), self.person.strip()
        if self.search.strip() and not (search.wanted or search.unwanted):
            raise UsageError("the search holds no word or number")
        for value, known in ((self.verdict, VERDICTS), (self.label, LABELS)):
            if value and value not in known:
                raise UsageError(f"'{value}' is not one of {', '.join(known)}")
        values = {
            "wanted": search.wanted,
            "unwanted": search.unwanted,
            "address": person.lower() if "@" in person else "",
            "name": f"people: {phrase(person)}" if person and "@" not in person else "",
            "custodian": self.custodian,
            "since": _moment(self.since),
            "before": _moment(self.before),
            "verdict": self.verdict,
            "label": self.label,
        }
        conditions = [_CONDITIONS[name] for name, value in values.items() if value]
        return " AND ".join(conditions) or "1", values


def _moment(text: str) -> str:
    try:
        return text and parse_date(text).astimezone(UTC).isoformat(timespec="seconds")
    except OverflowError:
        raise UsageError(f"'{text}' is out of range") from None


def listing(index: Index, queue: str, filters: Filters, start: int = 0) -> tuple[list[Row], int]:
    """One page of a queue, and the number of all its matches."""
    condition, values = filters.sql()
    order = "place" if queue == "sample" else "rank DESC, id"
    # A search's hits are gathered once. A whole queue is not gathered: its index is in order.
    is_narrowed = any(values[name] for name in ("wanted", "name", "address", "custodian"))
    gathering = "MATERIALIZED" if is_narrowed else "NOT MATERIALIZED"
    source = "NOT INDEXED" if is_narrowed else f"INDEXED BY queue_{queue}"
    query = f"""
        WITH hits AS {gathering} (
            SELECT id, rank, place FROM items {source} WHERE {QUEUES[queue]} AND {condition})
        SELECT (SELECT count(*) FROM hits), json_group_array(id)
        FROM (SELECT id FROM hits ORDER BY {order} LIMIT {PAGE} OFFSET {start:d})"""
    ((total, ids),) = index.rows(query, **values)
    chosen = f"{_ITEM} WHERE id IN (SELECT value FROM json_each(:ids)) ORDER BY {order}"
    return list(index.rows(chosen, ids=ids)), total


def queue_sizes(index: Index) -> dict[str, int]:
    return {
        name: index.value(f"SELECT count(*) FROM items INDEXED BY queue_{name} WHERE {members}")
        for name, members in QUEUES.items()
    }


def item_of(index: Index, copy: int) -> Row | None:
    query = f"{_ITEM} WHERE id = (SELECT item FROM copies WHERE id = :copy)"
    return next(index.rows(query, copy=copy), None) if 0 < copy < 1 << 62 else None


def copies_of(index: Index, item: int) -> list[Row]:
    return list(index.rows("SELECT * FROM copies WHERE item = :item ORDER BY id", item=item))


def counsel_in(index: Index, item: int) -> list[str]:
    counsel = AddressList(counsel_of(index.store))
    query = "SELECT DISTINCT address FROM people WHERE item = :item AND address NOT LIKE '@%'"
    return [address for (address,) in index.rows(query, item=item) if address in counsel]


def thread_of(index: Index, item: Row) -> list[Row]:
    """Mail linked by reply headers or by subject: that nearest in time, oldest first."""
    query = f"""
        SELECT * FROM (
            SELECT id, date, sender, subject, label FROM details JOIN items USING (id)
            WHERE (thread IN (:thread, :message_id) OR message_id = :thread OR topic = :topic)
                AND (place IS NULL OR id = :id)
            ORDER BY abs(unixepoch(date) - unixepoch(:date)) NULLS LAST LIMIT {THREAD}
        ) ORDER BY date, id"""
    return list(index.rows(query, **item))


def custodians(index: Index) -> list[str]:
    query = "SELECT DISTINCT custodian FROM copies WHERE custodian IS NOT NULL LIMIT 1000"
    return [name for (name,) in index.rows(query)]


# Each message is in exactly one of the census's piles.
PILE = """CASE WHEN refused THEN 'refused' WHEN aside THEN 'withheld'
    ELSE replace(coalesce(label, 'unread'), '-', '_') END"""


def census(index: Index) -> Census:
    counts = dict.fromkeys(Census.__struct_fields__, 0)
    for pile, count in index.rows(f"SELECT {PILE}, count(*) FROM items GROUP BY 1"):
        counts[pile] = count
    counts["arrivals"] = index.value("SELECT count(*) FROM copies")
    return Census(**counts)


def readings(index: Index) -> Iterator[bool]:
    """For each labelled message in the order of its first reading, whether it is relevant."""
    query = """
        SELECT label = 'relevant' FROM items WHERE label IS NOT NULL AND place IS NULL ORDER BY (
            SELECT min(record) FROM copies JOIN decisions ON copy = copies.id
            WHERE item = items.id)"""
    return (bool(is_relevant) for (is_relevant,) in index.rows(query))
