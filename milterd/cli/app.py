"""Turns a package of command modules into a program, and failures into one line and a status."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from milterd import __version__
from milterd.errors import MilterdError


def run(program: str, summary: str, package: str, commands: Sequence[str]) -> None:
    """Each command is the function `command` in the module `package.<name>`."""
    app = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        # A traceback with its variables would print mail.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_common_options)
    # Mail has characters that a locale other than UTF-8 cannot print.
    if isinstance(sys.stdout, TextIOWrapper):  # A daemon may have none.
        sys.stdout.reconfigure(errors="replace")
    try:
        # Importing only the command in hand keeps start-up short.
        for name in [name for name in commands if name in sys.argv[1:2]] or commands:
            app.command(name)(import_module(f"{package}.{name}").command)
        app(prog_name=program)
    except KeyboardInterrupt:
        sys.exit(130)
    except MilterdError as error:
        print(f"{program}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        sys.exit(f"{program}: {place}{error.strerror or error}")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
