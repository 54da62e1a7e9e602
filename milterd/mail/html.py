"""HTML to text, in time that grows only with its length.

Building an HTML tree takes time quadratic in its depth, and text needs no tree. So opening tags
are turned into closing tags first, which the parser reads past without nesting anything. An empty
comment before each starts a new run of text, or the parser would copy one long run over and over.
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
_INLINE_TAG = re.compile(r"<(?:/(?=\w++[^>]))?(?=[a-z])(?!(?:script|style|img)[\s/>])", re.I | re.A)


def html_to_text(markup: str) -> str:
    """Every word in the page, hidden ones and pictures' descriptions included."""
    page = LexborHTMLParser(_INLINE_TAG.sub("<!></", _BLOCK_TAG.sub("\n</", markup)))
    page.strip_tags(["script", "style"])
    text = page.root.text() if page.root else ""
    descriptions = [picture.attrs.get("alt") or "" for picture in page.tags("img")]
    return "\n".join(filter(None, map(str.strip, text.split("\n") + descriptions)))
