"""What reviewers and their tools write in a label's cell, and above its column."""

import re
from contextlib import suppress
from functools import lru_cache

_RELEVANT = "relevant responsive spam positive yes y true t r 1 ja oui si sí wahr vrai verdadero"
_OTHER = (
    "irrelevant unresponsive ham other negative no n false f nr 0 nein nee non falsch faux falso"
)
_UNDECIDED = (
    "undecided unsure unknown unreviewed notreviewed unjudged maybe pending tbd na nan null none "
    "needsfurtherreview needsreview furtherreview privileged skip skipped"
)
_NEGATED = [no + word for no in ("not", "non") for word in ("relevant", "responsive", "spam")]

MEANINGS: dict[str, bool | None] = {
    **dict.fromkeys(_RELEVANT.split(), True),
    **dict.fromkeys(_OTHER.split() + _NEGATED, False),
    **dict.fromkeys(["", *_UNDECIDED.split()]),
}
"""By a cell's `plain` form. None is a label that decides nothing."""

LABEL_NAMES = {
    *("label", "labels", "class", "category", "coding", "decision", "tag", "target", "spam"),
    *("relevant", "relevance", "responsive", "responsiveness", "isrelevant", "isspam", "spamham"),
}
TEXT_NAMES = {"text", "body", "message", "content", "emailtext", "emailbody", "extractedtext"}
KEY_NAMES = {
    *("file", "filename", "path", "filepath", "nativepath", "source", "id", "docid", "document"),
    *("controlnumber", "messageid", "hash", "sha256", "sha1", "md5", "md5hash"),
}
COLUMN_NAMES = LABEL_NAMES | TEXT_NAMES | KEY_NAMES


@lru_cache(1024)
def plain(cell: str) -> str:
    """Without case, spacing or decoration: `Not-Responsive` is `notresponsive`, `1.00` is `1`.

    A sign or a question mark after a word stays, since `-1` is not `1` and `yes?` is not `yes`.
    """
    text = cell[:100].casefold().strip("'\" ")
    with suppress(ValueError):
        return f"{float(text.replace(',', '.').replace('−', '-')):g}"
    word = re.sub(r"[\W_]+", "", text)
    return word + "?" if word and text.endswith("?") else word


def heading(cell: str) -> str:
    return plain(cell).removesuffix("?")


def decision(cell: str) -> bool | None:
    return MEANINGS.get(plain(cell))
