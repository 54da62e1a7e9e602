"""Reads the attachments of one message."""

from milterd.mail.documents.contents import Contents
from milterd.mail.message import Unread


class Extractor:
    def extract(self, name: str, content_type: str, data: bytes) -> Contents:
        return Contents(unread=[Unread(name or content_type, "format not supported")])
