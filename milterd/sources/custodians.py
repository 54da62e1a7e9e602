"""Whose mail a source holds, where its name says so."""

import os
import re

_MAILDIR_NAMES = {"maildir", ".maildir", "mail"}
# Google Vault: export_name--alice@example.com-AbC123.mbox. Or just alice@example.com.mbox.
_VAULT_ACCOUNT = re.compile(
    r"(?:.*--)?([\w.+'-]+@[a-z\d.-]+?\.[a-z]{2,})(?:[-_][\w-]+)?\.(?:mbox|pst)(?:\.gz)?",
    re.IGNORECASE,
)


def maildir_owner(top: str) -> str:
    """`alice` for both /home/alice/Maildir and /var/vmail/example.com/alice."""
    parent, name = os.path.split(top)
    return os.path.basename(parent) if name.lower() in _MAILDIR_NAMES else name


def vault_account(file_name: str) -> str | None:
    if "@" not in file_name:
        return None
    account = _VAULT_ACCOUNT.fullmatch(file_name[-255:])
    return account[1].lower() if account else None


def pst_owner(file_name: str) -> str | None:
    stem, suffix = os.path.splitext(file_name)
    return vault_account(file_name) or (stem if suffix.lower() in (".pst", ".ost") else None)
