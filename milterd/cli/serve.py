import os
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from milterd.cli import options
from milterd.cli.wiring import Wiring, custodians_from
from milterd.errors import MissingExtraError, UsageError
from milterd.intake.service import ModelSource
from milterd.intake.sockets import Address
from milterd.metrics import Metrics
from milterd.settings import load_settings
from milterd.systemd import start_logging
from milterd.tags import TagRule

METRICS_PORT = 9464
MOST_DEFAULT_WORKERS = 4


def command(
    socket: Annotated[
        str | None, Option(metavar="unix:PATH", help="Where Postfix connects; or inet:HOST:PORT.")
    ] = None,
    tag_for: Annotated[
        str | None,
        Option(
            metavar="all|none|LIST",
            help="Who may see tags. With a list of addresses and @domains, mail is tagged only "
            "if every recipient is on it.",
        ),
    ] = None,
    store: options.NewStore = None,
    no_store: options.NoStore = False,
    out: options.Out = None,
    model: options.ModelName = None,
    prior: options.Prior = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes; by default one a core, at most four.")
    ] = None,
    metrics: options.MetricsAddress = None,
    socket_group: Annotated[
        str | None, Option(metavar="GROUP", help="Who may use the socket; by default postfix.")
    ] = None,
    only_custodian: options.OnlyCustodian = None,
    config: options.Config = None,
) -> None:
    """Capture, score and tag mail as a Postfix milter."""
    settings = load_settings(
        config,
        socket=socket,
        tag_for=tag_for,
        store=store,
        no_store=no_store,
        out=out,
        model=model,
        prior=prior,
        workers=workers,
        metrics=metrics,
        socket_group=socket_group,
        only_custodians=custodians_from(only_custodian),
    )
    if settings.tag_for is None:
        raise UsageError(
            "choose --tag-for, since tags reach every recipient, suspects included: 'all' on a "
            "journal-only server, a list of reviewers' addresses and @domains, or 'none' to only "
            "capture"
        )
    if settings.socket is None:
        raise UsageError("give --socket unix:PATH, where Postfix will connect")
    rule, address = TagRule(settings.tag_for), Address.parse(settings.socket)
    wiring = Wiring(settings, "milter")
    if find_spec("milter") is None:
        raise MissingExtraError("milter", first="apt install libmilter-dev gcc python3-dev, then ")
    from milterd.intake.serve import Supervisor

    models = ModelSource(settings.model, settings.prior)
    wiring.outbox()
    # Tried here, to fail early, but opened in each worker: SQLite must not cross a fork.
    if trial := wiring.store():
        trial.close()
    start_logging()
    with Metrics("milter", models.model, trial.verified_stamp if trial else None) as counters:
        wiring.listen(counters, METRICS_PORT)
        supervisor = Supervisor(
            lambda model: wiring.pipeline(model, wiring.store(), counters), models, rule, counters
        )
        cores = min(len(os.sched_getaffinity(0)), MOST_DEFAULT_WORKERS)
        supervisor.run(address, settings.socket_group, settings.workers or cores)
    if last := wiring.store():
        last.close()  # The last to close folds SQLite's log into the file.
