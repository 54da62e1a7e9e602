import logging
from getpass import getuser
from pathlib import Path
from typing import Annotated

from typer import Option

from milterd.cli import options
from milterd.errors import UsageError

PORT = 8025


def command(
    store: Annotated[str | None, Option(metavar="DIR", help="The case's store.")] = None,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help=f"On loopback; by default 127.0.0.1:{PORT}.")
    ] = None,
    counsel: Annotated[
        list[str] | None,
        Option(
            metavar="ADDRESS,...",
            help="Set aside mail of these lawyers or @domains, in every command, from now on. "
            "Replaces the store's list; none empties it.",
        ),
    ] = None,
    config: options.Config = None,
) -> None:
    """Serve the page on which mail is read, labelled, validated and exported."""
    from milterd.review.page import server
    from milterd.review.privilege import set_counsel
    from milterd.settings import host_and_port, load_settings
    from milterd.store import Store
    from milterd.systemd import start_logging

    settings = load_settings(config, store=store, listen=listen, counsel=counsel)
    if not settings.store:
        raise UsageError("name the case's store with --store DIR")
    folder = Path(settings.store)
    start_logging()
    with server.listen(*host_and_port(settings.listen or str(PORT), "--listen")) as listener:
        with Store(folder, writable=True) as case:
            if settings.counsel and (gone := set_counsel(case, settings.counsel, getuser())):
                logging.getLogger(__name__).warning("%d dropped from the counsel list", len(gone))
        server.serve(folder, listener, getuser())
