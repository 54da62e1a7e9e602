from pathlib import Path
from typing import Annotated

from typer import Option

from milterd.cli import watch
from milterd.cli.terminal import printable
from milterd.errors import MilterdError, UsageError
from milterd.intake.check import examine
from milterd.intake.check.postfix import Postfix
from milterd.settings import load_settings

INSTALLED_SETTINGS = Path("/etc/milterd/milterd.toml")


def command(
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"The daemon's settings; by default {INSTALLED_SETTINGS}."),
    ] = None,
    postfix: Annotated[
        Path, Option(metavar="DIR", help="The folder of main.cf and master.cf.")
    ] = Path("/etc/postfix"),
    dovecot: Annotated[
        Path, Option(metavar="FILE", help="Read if Postfix hands tagged mail to Dovecot.")
    ] = Path("/etc/dovecot/dovecot.conf"),
    socket: Annotated[str | None, Option(metavar="unix:PATH", help="As given to serve.")] = None,
    tag_for: Annotated[
        str | None, Option(metavar="all|none|LIST", help="As given to serve.")
    ] = None,
    store: Annotated[str | None, Option(metavar="DIR", help="As given to serve.")] = None,
) -> None:
    """Check that Postfix hands over all mail, and that no tag can get out."""
    config = config or (None if socket else INSTALLED_SETTINGS)
    settings = load_settings(config, socket=socket, tag_for=tag_for, store=store)
    if not (settings.socket or settings.maildirs):
        raise UsageError(f"{config} names neither a socket nor maildirs; set what the daemon uses")
    if settings.socket and settings.tag_for is None:
        raise UsageError("give --tag-for, or tag_for in the settings, as the milter has it")
    problems = 0
    for finding in examine(settings, Postfix(postfix), dovecot, watch.METRICS_PORT):
        problems += finding.level == "PROBLEM"
        print(f"{finding.level:8} {printable(finding.text)}")
        if finding.cure:
            print(f"{'':8} {printable(finding.cure)}")
    if problems:
        raise MilterdError(f"{problems} problem(s) found")
