"""Who received a message unseen, which its own headers rarely say."""

from milterd.mail.headers import Headers
from milterd.store.records import Arrival


def blind_copies(arrival: Arrival, headers: Headers) -> list[str]:
    """Those in a Bcc field, and those whom the envelope names but To and Cc do not."""
    # A journal report's own envelope leads to the archive, and its lists come expanded.
    if arrival.journal:
        unseen = arrival.journal.bcc
    else:
        seen = set(headers.addresses("to", "cc")) if arrival.recipients else set()
        unseen = [address for address in arrival.recipients if address.lower() not in seen]
    return list(dict.fromkeys([*headers.addresses("bcc"), *map(str.lower, unseen)]))
