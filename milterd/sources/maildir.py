"""Maildirs: which files are messages, and what stays the same when a mail program moves them."""

import os
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from milterd.sources.custodians import maildir_owner
from milterd.sources.found import Found
from milterd.sources.origin import Content, Origin, digest, printable
from milterd.sources.streams import CHUNK_BYTES

# Mail moves from new/ to cur/. Looking in that order, a move cannot hide it from both looks.
DELIVERED = ("new", "cur")
UNDELIVERED = "in a Maildir's tmp folder, so not delivered"


def is_maildir(path: str) -> bool:
    """Copies often lose an empty folder, so one of new/ and tmp/ may be missing."""
    return os.path.isdir(f"{path}/cur") and (
        os.path.isdir(f"{path}/new") or os.path.isdir(f"{path}/tmp")
    )


def is_within_maildir(resolved: str) -> bool:
    return is_maildir(_top(resolved))


def message_files(root: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """The paths of all messages, subfolders included. One closed folder does not hide the rest."""

    def report(error: OSError) -> None:
        # A missing subfolder has just been deleted or renamed by its owner.
        if not isinstance(error, FileNotFoundError):
            on_error(error)

    visited = set()
    for folder, subfolders, _ in os.walk(root, onerror=report, followlinks=True):
        resolved = os.path.realpath(folder)
        if resolved in visited:
            subfolders.clear()
        visited.add(resolved)
        for name in DELIVERED:
            if name in subfolders:
                try:
                    yield from _messages_in(os.path.join(folder, name))
                except OSError as error:
                    report(error)
        subfolders[:] = sorted(set(subfolders) - {*DELIVERED, "tmp", "lost+found"})


def _messages_in(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(e.path for e in entries if is_message_name(e.name) and e.is_file())


def is_message_name(name: str) -> bool:
    return not name.startswith(".")


def is_message_file(root: str, path: str) -> bool:
    """Judges by the path alone, as the file may have moved on."""
    top = os.path.join(root, "")
    folders, _, name = path.removeprefix(top).rpartition("/")
    *above, folder = folders.split("/")
    return (
        path.startswith(top)
        and folder in DELIVERED
        and is_message_name(name)
        and {*DELIVERED, "tmp"}.isdisjoint(above)
    )


def identity(root: str, path: str) -> str:
    """Survives delivery to cur/, new flags and moves between subfolders. `root` is resolved."""
    return _identity(root, path, os.stat(path).st_size)


def read_message(root: str, path: str, custodian: str | None) -> Found:
    """The file's exact bytes as one message. Raises OSError."""
    with open(path, "rb", buffering=0) as file:
        content = Content(iter(partial(file.read, CHUNK_BYTES), b""))
    origin = Origin(path, root, custodian or _owner(root))
    return origin.found(content, _identity(root, path, content.size))


def _identity(root: str, path: str, size: int) -> str:
    unique_name = path.rpartition("/")[2].partition(":")[0]
    return digest(_top(root), unique_name, str(size))


@lru_cache(maxsize=1024)
def _top(root: str) -> str:
    """The outermost Maildir, so that it does not matter which subfolder a command was given."""
    top = folder = root
    while (parent := os.path.dirname(folder)) != folder:
        folder = parent
        if is_maildir(folder):
            top = folder
    return top


@lru_cache(maxsize=1024)
def _owner(root: str) -> str | None:
    return printable(maildir_owner(_top(root))) or None
