"""`milterd-train methods`: the names that --method takes."""

from typing import Annotated

from typer import Argument


def command(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Only these, such as kaak.")
    ] = None,
) -> None:
    """List the methods, and say which can be served."""
    from milterd_training.evaluation.tables import Grid, use
    from milterd_training.methods.catalogue import choose

    rows = [[m.name, m.family, use(m.recipe is not None)] for m in choose(names or ["all"])]
    print(Grid("Methods", ["Name", "Kind", "Use"], rows))
