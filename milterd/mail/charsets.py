"""Bytes to text."""

from encodings.aliases import aliases

# Labels that mail uses and Python lacks.
aliases.update(
    {
        "ks_c_5601_1989": "cp949",
        "ks_c_5601_1987": "cp949",
        "windows_949": "cp949",
        "windows_874": "cp874",
        "windows_31j": "cp932",
        "x_sjis": "cp932",
        "x_euc_jp": "euc_jp",
        "x_gbk": "gbk",
        "gb_2312_80": "gbk",
        "chinesebig5": "big5",
        "iso_8859_6_i": "iso8859_6",
        "iso_8859_8_i": "iso8859_8",
        "x_mac_roman": "mac_roman",
        "x_mac_cyrillic": "mac_cyrillic",
    }
)
# Mail programs send the wider Windows character sets under these narrower names.
_WIDER = {
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "big5": "cp950",
}


def to_text(data: bytes, charset: str | None = None, *, is_html: bool = False) -> str:
    """Decodes by the declared charset if it fits, else as UTF-8, else by the best guess."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and most commands never need it.

    declared = [_WIDER.get(charset, charset), charset] if charset else []
    decoded = UnicodeDammit(data, declared, is_html=is_html, user_encodings=["utf-8"])
    return decoded.unicode_markup or "" if data else ""
