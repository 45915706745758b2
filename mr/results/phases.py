"""A tree of named phases with timers and counters, and its combination across ranks."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

from ..errors import RunError
from .base import Model

Combine = Literal["min", "max", "sum", "gather"]
_REDUCERS = {"min": min, "max": max, "sum": sum}


class Figure(Model):
    value: float | None
    """Null when gathered across ranks."""
    combine: Combine
    ranks: list[float] | None = None


class Phase(Model):
    name: str
    seconds: Figure
    counters: dict[str, Figure] = {}
    children: list["Phase"] = []


def combine_trees(trees: Sequence[Phase], above: str = "") -> Phase:
    """One tree per rank, in rank order. They must have the same shape."""
    first = trees[0]
    path = f"{above}/{first.name}" if above else first.name
    for rank, tree in enumerate(trees):
        for ours, theirs in zip_longest(_outline(first), _outline(tree), fillvalue="nothing"):
            if ours != theirs:
                raise RunError(f"the ranks' phases differ at {path}: rank 0 has {ours}, rank {rank} has {theirs}")
    return Phase(
        name=first.name,
        seconds=_combine([tree.seconds for tree in trees]),
        counters={name: _combine([tree.counters[name] for tree in trees]) for name in first.counters},
        children=[combine_trees(nodes, path) for nodes in zip(*(tree.children for tree in trees), strict=True)],
    )


def _outline(phase: Phase) -> list[str]:
    return [
        f"phase {phase.name!r} (by {phase.seconds.combine})",
        *(f"phase {child.name!r}" for child in phase.children),
        *(f"counter {name!r} (by {phase.counters[name].combine})" for name in sorted(phase.counters)),
    ]


def _combine(figures: list[Figure]) -> Figure:
    values, how = [figure.value or 0.0 for figure in figures], figures[0].combine
    return Figure(value=None if how == "gather" else _REDUCERS[how](values), combine=how, ranks=values)  # type: ignore[operator]
