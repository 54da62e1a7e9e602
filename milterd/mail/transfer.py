"""Undoes transfer encodings. Damaged input gives up all that it still holds."""

import binascii
import re
from email.message import Message
from itertools import groupby

_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/]+")
_PROSE = re.compile(rb"\S[ \t]+\S|[-_.,:@<]|^ [a-z]+$")
_LONG_RUN = re.compile(rb"[A-Za-z0-9+/]{30}")


def decode(data: bytes, encoding: bytes) -> bytes:
    if b"base64" in encoding:
        try:
            return binascii.a2b_base64(data.translate(None, b" \t\r\n"), strict_mode=True)
        except binascii.Error:
            return _salvage_base64(data)
    if b"quoted-printable" in encoding:
        return binascii.a2b_qp(data)
    if b"uue" in encoding:
        part = Message()
        part["Content-Transfer-Encoding"] = "uuencode"
        part.set_payload(data)
        decoded = part.get_payload(decode=True)
        return decoded if isinstance(decoded, bytes) else data
    return data


def _salvage_base64(data: bytes) -> bytes:
    """Copes with cut-off data, stray characters, joined chunks and a list's plain footer."""
    pieces = []
    for is_prose, lines in groupby(data.replace(b"= ", b"=\n ").splitlines(), _is_prose):
        if is_prose:
            pieces.append(b"\n" + b"\n".join(lines) + b"\n")
            continue
        for chunk in filter(None, b"".join(lines).split(b"=")):
            digits = _NOT_BASE64.sub(b"", chunk)
            whole = digits[:-1] if len(digits) % 4 == 1 else digits
            pieces.append(binascii.a2b_base64(whole + b"=" * (-len(whole) % 4)))
    return b"".join(pieces)


def _is_prose(line: bytes) -> bool:
    return b"://" in line or (bool(_PROSE.search(line)) and not _LONG_RUN.search(line))
