"""Every method by name: ours, and those of the three papers."""

from collections.abc import Iterable
from difflib import get_close_matches

from milterd.errors import UsageError
from milterd_training.corpus import View
from milterd_training.methods import RECIPES, diao, kaak, rapacz
from milterd_training.methods.method import Method, served

METHODS = {
    method.name: method
    for method in (
        *(served(recipe, "fusion") for recipe in RECIPES.values()),
        *kaak.METHODS,
        *diao.METHODS,
        *rapacz.METHODS,
    )
}


def choose(names: Iterable[str]) -> list[Method]:
    """A name may be a method's, the first parts of several, such as `diao-tree`, or `all`."""
    wanted = (name.strip() for listed in names for name in listed.lower().split(","))
    return list({method.name: method for name in wanted for method in _called(name)}.values())


def views(methods: Iterable[Method]) -> list[View]:
    """The default's comes first, so that threads and folds do not depend on the methods."""
    return [RECIPES["default"].features, *(method.view for method in methods)]


def _called(name: str) -> list[Method]:
    if name in METHODS:
        return [METHODS[name]]
    if group := [m for m in METHODS.values() if name == "all" or m.name.startswith(f"{name}-")]:
        return group
    close = get_close_matches(name, [*METHODS, "kaak", "diao", "rapacz"], 1)
    hint = f"did you mean {close[0]}? " if close else ""
    raise UsageError(f"there is no method '{name}': {hint}'milterd-train methods' lists them")
