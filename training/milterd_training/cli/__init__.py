"""The milterd-train program: one module for each command."""

from milterd.cli.app import run

COMMANDS = ("fit", "evaluate", "select", "describe", "methods")


def main() -> None:
    run("milterd-train", "Build and evaluate models for milterd.", __name__, COMMANDS)
