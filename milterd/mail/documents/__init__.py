"""Attachments to text, in worker processes, so that a bad file costs one entry in `unread`."""

from milterd.mail.documents.contents import Contents
from milterd.mail.documents.extractor import Extractor

__all__ = ["Contents", "Extractor"]
