"""Reads one layer of one file: its text, and the files directly inside it."""

from importlib import import_module

from milterd.mail.documents.collector import Collector
from milterd.mail.documents.contents import Job, Reading, UnreadableError
from milterd.mail.formats import Format, format_of

# Imported on first use, so that neither the daemon nor a worker loads a parser it does not need.
READABLE = {
    Format.TEXT: ("text", "read_text"),
    Format.HTML: ("text", "read_html"),
    Format.MAIL: ("text", "read_message"),
    Format.RTF: ("rtf", "read_rtf"),
    Format.PDF: ("pdf", "read_pdf"),
    Format.COMPOUND: ("compound", "read_compound"),
    Format.TNEF: ("compound", "read_tnef"),
    Format.ZIP: ("archives", "read_zip"),
    Format.GZIP: ("archives", "read_gzip"),
}


def read_layer(job: Job) -> Reading:
    """What was read before a failure is kept."""
    file = job.file
    found = Collector(file.name, job.budget)
    module, function = READABLE[Format.HTML if file.is_html else format_of(file.data)]
    try:
        getattr(import_module(f"{__package__}.{module}"), function)(file.data, found)
    except UnreadableError as reason:
        found.unread(str(reason))
    except ImportError as error:
        found.unread(f"its reader is not installed ({error.name})")
    except MemoryError:
        found.unread("past the memory limit")
    except Exception:  # noqa: BLE001 - parsers raise anything, and their messages may quote mail.
        found.unread("damaged, or a variant of its format that is not supported")
    return found.reading
