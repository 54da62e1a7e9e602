"""Turns what a person types into full-text queries. Their text never becomes FTS5 syntax."""

import re
from typing import NamedTuple

_TERM = re.compile(r'(-?)(?:"([^"]*)"?|([^\s"]+))')
_WORD = re.compile(r"[^\W_]+")
# SQLite would take a whole sentence in these scripts for one word.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")


class Search(NamedTuple):
    wanted: str
    unwanted: str
    words: list[str]
    """Those to highlight. One that ends in * is a prefix."""


def spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", text)


def phrase(text: str) -> str:
    return '"{}"'.format(spaced(text).replace('"', " ").replace("\0", " "))


def parse_search(text: str) -> Search:
    """All terms must match. There are "phrases", prefixes*, -exclusions and a OR b."""
    groups: list[list[str]] = []
    unwanted, words = [], []
    is_alternative = False
    for minus, quoted, bare in _TERM.findall(text.translate({0x201C: '"', 0x201D: '"'})):
        if bare == "AND" or not _WORD.search(quoted or bare):
            continue
        if bare == "OR":
            is_alternative = bool(groups)
            continue
        star = "*" * bare.endswith("*")
        term = phrase(quoted or bare) + star
        if minus:
            unwanted.append(term)
        else:
            if not is_alternative:
                groups.append([])
            groups[-1].append(term)
            words.append((quoted or bare).rstrip("*") + star)
        is_alternative = False
    wanted = " AND ".join(f"({' OR '.join(group)})" for group in groups)
    return Search(wanted, " OR ".join(unwanted), words)
