"""Merges the alternatives of a message, so that no word is lost and none counts twice."""

import re

# Chinese and Japanese have no spaces, and each alternative wraps them at other places.
_PIECE = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def additions(known: str, other: str) -> str:
    """What `other` says beyond `known`. A line that is mostly new stays whole, to stay readable."""
    fresh = set(other.split()).difference(known.split())
    if fresh:
        pieces = set(_PIECE.findall(known.lower()))
        fresh = {word for word in fresh if not pieces.issuperset(_PIECE.findall(word.lower()))}
    if not fresh:
        return ""
    lines = []
    for line in other.split("\n"):
        words = line.split()
        if new := [word for word in words if word in fresh]:
            lines.append(line if 2 * len(new) > len(words) else " ".join(new))
    return "\n".join(lines)
