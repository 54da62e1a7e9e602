"""The words in the XML of an Office or OpenDocument file, hidden and deleted ones included."""

from typing import IO
from xml.parsers import expat

_OFFICE_WORDS = {"t", "delText", "text"}
_OFFICE_BREAKS = {"p": "\n", "br": "\n", "cr": "\n", "text": "\n", "tab": " ", "noBreakHyphen": "-"}
# In OpenDocument any other element ends a word.
_OPEN_INLINE = {"span", "a", "soft-page-break", "bookmark", "bookmark-start", "bookmark-end"}


def office_text(part: IO[bytes]) -> str:
    pieces: list[str] = []
    path: list[str] = []

    def start(element: str, _: object) -> None:
        path.append(element.rpartition(":")[2])
        pieces.append(_OFFICE_BREAKS.get(path[-1], ""))

    def end(_: str) -> None:
        pieces.append(_OFFICE_BREAKS.get(path.pop(), "").strip("-"))

    def text(characters: str) -> None:
        # A fallback repeats a text box for older versions of Office.
        if path[-1] in _OFFICE_WORDS and "Fallback" not in path:
            pieces.append(characters)

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    parser.ParseFile(part)
    return tidy("".join(pieces))


def open_document_text(part: IO[bytes]) -> str:
    pieces: list[str] = []

    def separate(element: str, *_: object) -> None:
        name = element.rpartition(":")[2]
        if name not in _OPEN_INLINE:
            pieces.append(" " if name in ("s", "tab") else "\n")

    parser = expat.ParserCreate()
    parser.StartElementHandler = parser.EndElementHandler = separate
    parser.CharacterDataHandler = pieces.append
    parser.ParseFile(part)
    return tidy("".join(pieces))


def tidy(text: str) -> str:
    """Drops empty lines and cells, which in a sparse sheet would use up the limit on length."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))
