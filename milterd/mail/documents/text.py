"""Files that are already text."""

from milterd.mail.charsets import to_text
from milterd.mail.documents.collector import Collector
from milterd.mail.html import html_to_text


def read_text(data: bytes, found: Collector) -> None:
    found.text(to_text(data))


def read_html(data: bytes, found: Collector) -> None:
    # UTF-8 comes before the page's own label, which is stale once the MIME reader has decoded it.
    found.text(html_to_text(to_text(data, "utf-8", is_html=True)))


def read_message(data: bytes, found: Collector) -> None:
    found.message(data)
