"""HTML to text, in time that grows with its length and not with its depth.

Building an HTML tree takes time quadratic in its depth, and text needs no tree. So opening tags
are turned into closing tags first, which the parser reads past without nesting anything. An empty
comment before each starts a new run of text, or the parser would copy one long run over and over.

The parser's table of names still slows down on tens of thousands of different ones, which only the
reader's limits on size and time bound.
"""

import re

from selectolax.lexbor import LexborHTMLParser

# A break at every tag would split words such as "<b>F</b>raud"; none would glue table cells.
# Each branch opens with its first letter in both cases, which lets `re` skip the others.
_BLOCK_TAG = re.compile(
    r"</?+(?=(?:[tT](?i:[dhr]|able|itle|extarea)|[pP](?i:re|)|[dD](?i:iv|[ldt]|etails)"
    r"|[bB](?i:r|lockquote|ody|utton)|[hH](?i:[r1-6]|eader)|[lL](?i:i|egend)|[uU][lL]"
    r"|[oO](?i:l|ption)|[cC](?i:enter|aption)|[aA](?i:ddress|rticle|side)|[mM](?i:ain)"
    r"|[fF](?i:ieldset|igcaption|igure|ooter|orm)|[nN](?i:av)|[sS](?i:ection|ummary))[\s/>])",
    re.ASCII,
)
_INLINE_TAG = re.compile(r"<(?:/(?=\w++[^>]))?(?=[a-z])(?!(?:script|style)>)", re.I | re.A)
# These two must open, or their code would be text. Their attributes would take quadratic time.
_CODE_TAG = re.compile(r"<(script|style)[\s/]", re.I | re.A)
_DESCRIPTION = re.compile(
    r"""<img\b(?:[^<>"'\s]++|\s|"[^"<]*+"|'[^'<]*+')*?"""
    r"""\salt\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+))""",
    re.I | re.A,
)


def html_to_text(markup: str) -> str:
    """Every word in the page, hidden ones and pictures' descriptions included."""
    flat = _INLINE_TAG.sub("<!></", _BLOCK_TAG.sub("\n</", _CODE_TAG.sub(r"<\1>", markup)))
    lines = _lines(flat)
    if descriptions := "\n".join(map("".join, _DESCRIPTION.findall(markup))):
        lines += _lines(descriptions.replace("<", "&lt;"))
    return "\n".join(filter(None, map(str.strip, lines)))


def _lines(flat: str) -> list[str]:
    page = LexborHTMLParser(flat)
    page.strip_tags(["script", "style"])
    return page.root.text().split("\n") if page.root else []
