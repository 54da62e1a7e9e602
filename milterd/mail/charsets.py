"""Bytes to text."""

import logging
import re
from encodings.aliases import aliases

from bs4.dammit import UnicodeDammit

# Labels that Python lacks, or reads more narrowly than mail programs mean them.
aliases.update(
    chinesebig5="cp950",
    euc_kr="cp949",
    gb2312="gb18030",
    gb_2312_80="gb18030",
    iso_8859_6_i="iso8859_6",
    iso_8859_8_i="iso8859_8",
    ks_c_5601_1987="cp949",
    shift_jis="cp932",
    windows_31j="cp932",
    windows_874="cp874",
    windows_949="cp949",
    x_euc_jp="euc_jp",
    x_gbk="gb18030",
    x_mac_cyrillic="mac_cyrillic",
    x_sjis="cp932",
)
logging.getLogger("bs4.dammit").disabled = True  # It would report each undecodable byte.
# Python's own codecs are no charsets, and punycode takes quadratic time.
_NO_CHARSET = re.compile("punycode|idna|escape", re.IGNORECASE)
# These can spell half a character, which nothing could then store or print.
_SPELLS_HALVES = re.compile(f"7|{_NO_CHARSET.pattern}")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def to_text(data: bytes, charset: str | None = None, *, is_html: bool = False) -> str:
    """Decodes by the declared charset if it fits, else as UTF-8, else by the best guess."""
    if not data or (not charset and data.isascii()):
        return data.decode()
    # UnicodeDammit also tries a label without its hyphens.
    declared = [charset] if charset and not _NO_CHARSET.search(charset.replace("-", "")) else []
    decoded = UnicodeDammit(data, declared, is_html=is_html, user_encodings=["utf-8"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or ""
    return _LONE_SURROGATE.sub("\ufffd", text) if _SPELLS_HALVES.search(used) else text
