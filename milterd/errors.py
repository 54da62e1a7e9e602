"""Failures that a user can mend. Each message is one line that names the cause and the cure."""


class MilterdError(Exception):
    """A failed check or unreadable input."""

    exit_status = 1


class UsageError(MilterdError):
    """Wrong options, settings or model."""

    exit_status = 2


class MissingExtraError(UsageError):
    def __init__(self, extra: str, first: str = "") -> None:
        super().__init__(
            f"this needs the '{extra}' extra: in milterd's source folder, "
            f"run {first}pip install '.[{extra}]'"
        )
