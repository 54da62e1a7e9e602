"""The list of counsel. It lives in the chain, so that every command honours it unasked."""

from collections.abc import Sequence

from milterd.pipeline.addresses import AddressList
from milterd.review.records import Counsel
from milterd.store import Store


def counsel_of(store: Store) -> list[str]:
    lists = [record.body.addresses for record in store.records(Counsel)]
    return lists[-1] if lists else []


def set_counsel(store: Store, entries: Sequence[str], user: str) -> list[str]:
    """Replaces the list, which `none` empties. Returns those who are no longer on it."""
    parts = {part.strip().lower() for entry in entries for part in entry.split(",")} - {""}
    addresses = [] if parts == {"none"} else sorted(parts)
    AddressList(addresses)  # Refuses what is neither an address nor a domain.
    earlier = counsel_of(store)
    if addresses != earlier:
        store.append(Counsel(addresses, user))
    return [address for address in earlier if address not in addresses]
