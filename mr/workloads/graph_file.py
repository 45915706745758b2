"""A user's computation graph, from JSON."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..errors import InputError
from ..files import read_json
from ..specs import unknown_name
from ..units import parse_size

INPUT = "input"
"""The name by which nodes refer to the long-lived input buffer."""
_MOST_NAMED = 10


@dataclass(frozen=True)
class Node:
    size: int
    """Zero for a scalar, which allocates nothing."""
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Graph:
    input_size: int
    nodes: dict[str, Node]

    def waves(self) -> list[list[str]]:
        """Nodes in groups that can run together, each group once the earlier ones have finished."""
        position = {name: index for index, name in enumerate(self.nodes)}
        sorter = TopologicalSorter({name: node.inputs for name, node in self.nodes.items()})
        sorter.prepare()
        waves = []
        while sorter.is_active():
            waves.append(sorted(sorter.get_ready(), key=position.__getitem__))
            sorter.done(*waves[-1])
        return waves


def read_graph(path: str) -> Graph:
    document = read_json(path)
    try:
        graph = _graph(document)
        graph.waves()
    except CycleError as error:
        names = [name[:40] for name in error.args[1]]
        shown = (
            names
            if len(names) <= _MOST_NAMED
            else [*names[: _MOST_NAMED - 2], f"({len(names) - _MOST_NAMED + 1:,} more)", names[-1]]
        )
        raise InputError(f"{path}: the graph has a cycle: {' -> '.join(shown)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return graph


def _fields(value: Any, what: str, known: tuple[str, ...], required: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} should be an object with {', '.join(known)}")
    fields = {key.strip().lower(): item for key, item in value.items()}
    for key in fields.keys() - known:
        raise unknown_name(f"key in {what},", key, known)
    if required not in fields:
        raise InputError(f"{what} has no {required}")
    return fields


def _size(value: Any, what: str) -> int:
    try:
        return parse_size(value)
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def _graph(document: Any) -> Graph:
    top = _fields(document, "the graph", (INPUT, "nodes"), required="nodes")
    if not isinstance(top["nodes"], list):
        raise InputError("nodes should be a list")
    nodes: dict[str, Node] = {}
    for index, entry in enumerate(top["nodes"], 1):
        fields = _fields(entry, f"node {index}", ("name", "size", "inputs"), required="name")
        name, inputs = str(fields["name"]), fields.get("inputs", [])
        if name in nodes or name == INPUT:
            raise InputError(f"node {index}: the name {name!r} is already taken")
        if not isinstance(inputs, list):
            raise InputError(f"node {name!r}: inputs should be a list of names")
        sources = dict.fromkeys(str(source) for source in inputs if source != INPUT)
        nodes[name] = Node(_size(fields.get("size", 0), f"node {name!r}"), tuple(sources))
    for name, node in nodes.items():
        for source in node.inputs:
            if source not in nodes:
                raise InputError(f"node {name!r} reads {source!r}, which is not a node")
    if not any(node.size for node in nodes.values()):
        raise InputError("no node has a size, so there is nothing to allocate")
    return Graph(_size(top.get(INPUT, 0), INPUT), nodes)
