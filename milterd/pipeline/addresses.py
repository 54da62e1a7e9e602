"""Matches mail to people, for limiting capture and for purging."""

import re
from collections.abc import Iterable, Mapping

from milterd.errors import UsageError
from milterd.mail.headers import Headers
from milterd.mail.message import JournalEnvelope
from milterd.store.records import Arrival, Journal

ADDRESS_FIELDS = (
    *("from", "sender", "reply-to", "to", "cc", "bcc", "delivered-to", "x-original-to"),
    *("resent-from", "resent-to", "resent-cc", "resent-bcc"),
)
_ENTRY = re.compile(r"[\w.+=#$%&/~!?'-]*@[\w-]+(?:\.[\w-]+)*")
_NAME = re.compile(r"(?:^|(?<=[>,;]))[^<>@]*<")


class AddressList:
    """Addresses and @domains, in any letter case. `a@x` also covers `a+anything@x`."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries: set[str] = set()
        for entry in entries:
            # A slip that matched nothing would silently leave mail uncaptured or unpurged.
            words = re.findall(r"[^\s<>,;]+", _NAME.sub(" ", entry.lower()))
            for word in [word.strip("'\"") for word in words] or [entry]:
                if not _ENTRY.fullmatch(word):
                    raise UsageError(
                        f"'{word}' is neither an address nor an @domain, such as @example.com"
                    )
                self._entries.add(word)

    def __contains__(self, address: str) -> bool:
        local, _, domain = address.lower().rpartition("@")
        forms = (f"{local}@{domain}", f"{local.partition('+')[0]}@{domain}", f"@{domain}")
        return not self._entries.isdisjoint(forms)

    def includes_any(self, addresses: Iterable[str]) -> bool:
        return any(address in self for address in addresses)


def everyone_in(
    arrival: Arrival, headers: Headers, journal: Journal | JournalEnvelope | None
) -> list[str]:
    addresses = [arrival.sender or "", *arrival.recipients, *headers.addresses(*ADDRESS_FIELDS)]
    return [*addresses, journal.sender, *journal.recipients] if journal else addresses


class Custodians:
    """The people whose mail may be captured."""

    def __init__(self, aliases: Mapping[str, Iterable[str]]) -> None:
        for name in [name for name, entries in aliases.items() if not entries]:
            raise UsageError(f"the custodian '{name}' has no address; list at least one")
        self._aliases = {name: AddressList(entries) for name, entries in aliases.items()}

    def among(self, addresses: list[str]) -> list[str]:
        return [name for name, aliases in self._aliases.items() if aliases.includes_any(addresses)]
