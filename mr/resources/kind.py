"""A kind of resource: everything that is particular to one allocator. No other layer knows one by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..devices.base import Device
from ..devices.scope import UpstreamScope
from ..errors import Unsupported
from ..specs import Option, Values, join_spec, split_spec, with_defaults
from .base import PassHooks, Resource
from .demand import Demand
from .heap_rules import HeapRules

SizeRule = Literal["best_fit", "same_requests", "same_until_refused", "similar_until_refused", "unknown"]
"""What one replay says about other sizes.

best_fit: it is a one-block best-fit pool, whose choices bound the sizes that place every block alike.
same_requests: it asks the device for the same blocks whatever the device holds, and fails when one is refused.
same_until_refused: it learns the device's size only from refusals, so sizes that refuse the same requests act alike.
similar_until_refused: nearly always the same. It guides a search, but proves nothing.
unknown: nothing.
"""
Trait = Literal["direct", "preset_size", "on_demand", "python_build", "cpp_build", "baseline"]
"""See `results.model.Result.traits`."""


class Snippet(NamedTuple):
    """Text that a user pastes to get a configuration."""

    where: str
    text: str


class Kind(ABC):
    """Only `name`, `summary` and `build` are required. An instance must be picklable, as workers get it."""

    name: str
    summary: str
    options: tuple[Option, ...] = ()
    library = "yours"
    """A recording names the library that made it in the same way."""
    in_all = True
    hands_out_memory = True
    direct = False
    """Every request goes to the device, so only a GPU can time it."""
    records_event_on_free = False
    can_be_closed = True
    opens_every_gpu = False
    """Its library starts a context on each GPU that it can see, so a worker shows it only one."""
    frees_all_on_close = False
    """Live blocks need not be freed first."""
    imports: tuple[str, ...] = ("rmm",)
    """What a worker imports before it forks, to save each child the time."""
    one_per_process = True
    """It may keep state in the process after it is closed, so each replay needs a process of its own."""
    size_means: Literal["pool size", "arena size", "device capacity"] = "device capacity"
    least_size = 0
    objective: Literal["time", "memory"] = "time"
    """What its settings are usually tuned for."""

    def validate(self, options: Values) -> None:  # noqa: B027
        """Raises InputError for options that cannot go together."""

    def needs_gpu(self, options: Values) -> str | None:
        """Why the simulated device will not do."""
        return None

    def resolve(self, options: Values, device: Device, demand: Demand) -> Values:
        """Settles the defaults that depend on the device or the trace, or raises Unsupported.

        Slow imports belong here, where they do not count as the time to build it.
        """
        return options

    @abstractmethod
    def build(self, settings: Values, scope: UpstreamScope) -> Resource: ...

    def stream_handles(self, settings: Values, handles: list[int]) -> list[int]:
        """The device's handles for the trace's streams, as this resource is to get them."""
        return handles

    def hooks(self, resource: Resource, settings: Values, demand: Demand, streams: list[int]) -> PassHooks:
        """What happens to a resource of this kind besides the trace's own calls. Only for one thread."""
        return PassHooks()

    def quiet(self, settings: Values) -> AbstractContextManager[object]:
        """Surrounds the resource's life, to keep its library from logging each failed allocation."""
        return nullcontext()

    def traits(self, settings: Values) -> list[Trait]:
        return []

    def release(self, options: Values) -> str | None:
        """The library and its version, as in `RMM 26.10.0`."""
        return None

    def installation(self) -> str | None:
        """For `doctor`: what was found of its library. Raises Unsupported, with the fix, if it cannot be used."""
        return None

    def heap_rules(self, options: Values) -> HeapRules:
        return HeapRules()

    def limit(self, options: Values) -> int | None:
        """The most that it may hold, if its options say."""
        return None

    def sized(self, size: int) -> Values:
        """The options that make it exactly this large. With none, only the device's capacity caps it."""
        return {}

    def size_rule(self, options: Values, demand: Demand) -> SizeRule:
        return "unknown"

    def passes_to_settle(self, options: Values, demand: Demand) -> int | None:
        """After how many passes of a trace the later ones repeat the last. None if that is not known."""
        return None

    def is_sized(self, given: Values) -> bool:
        """Whether the options that were given already say how large it is."""
        return bool(given.keys() & self.sized(0).keys())

    def as_recorded(self, spec: "ResourceSpec") -> "ResourceSpec":
        """The spec that best repeats a recording made by this library."""
        return spec

    def from_empty(self, spec: "ResourceSpec", demand: Demand) -> "ResourceSpec":
        """The same settings spelled out, so that it takes nothing from a recording and starts empty."""
        return spec

    def usual_choices(self, spec: "ResourceSpec") -> list["ResourceSpec"]:
        """What `fit` sizes for a recording made with `spec`, when it is asked for nothing else."""
        return [spec]

    def suspects(self, spec: "ResourceSpec") -> list["ResourceSpec"]:
        """What may have made a recording that names only the library."""
        return [spec]

    def references(self) -> list["ResourceSpec"]:
        """The library's defaults, against which `tune` states its gains."""
        return []

    def candidates(self, spec: "ResourceSpec", demand: Demand, capacity: int) -> Iterable["ResourceSpec"]:
        """What `tune` tries for a program that now has `spec`. It sizes those that have no size."""
        return [spec]

    def remedies(self, spec: "ResourceSpec", demand: Demand, capacity: int) -> Iterable["ResourceSpec"]:
        """What `explain` tries when `spec` fails, the smallest change first. It sizes those that have no size."""
        return self.candidates(spec, demand, capacity)

    def label(self, given: Values) -> str:
        """A configuration in a few words, for a table that has its size in another column."""
        return join_spec(self.name, self.options, {k: v for k, v in given.items() if k not in self.sized(0)})

    def snippets(self, options: Values) -> list[Snippet]:
        """The first is the usual way."""
        return []


@dataclass(frozen=True)
class ResourceSpec:
    """A kind, with the options that were given."""

    kind: Kind
    given: Values

    @property
    def text(self) -> str:
        """One spelling for each configuration, so that results can be matched by it."""
        return join_spec(self.kind.name, self.kind.options, self.given)

    @property
    def options(self) -> Values:
        return with_defaults(self.kind.options, self.given)

    def changed(self, **options: object) -> "ResourceSpec":
        return ResourceSpec(self.kind, self.given | options)

    def sized(self, size: int) -> "ResourceSpec":
        return self.changed(**self.kind.sized(size))

    def unsized(self) -> "ResourceSpec":
        return self.without(*self.kind.sized(0))

    def without(self, *names: str) -> "ResourceSpec":
        return ResourceSpec(self.kind, {name: value for name, value in self.given.items() if name not in names})

    def differences(self, other: "ResourceSpec") -> dict[str, str | None]:
        """The options that `other` changes, spelled as in a spec. None is one that it leaves out."""
        before, after = (split_spec(spec.text)[1] for spec in (self, other))
        return {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}

    def resolve(self, device: Device, demand: Demand) -> Values:
        """The settings that it will be built with on this device. Raises Unsupported if it cannot be."""
        if not device.has_driver and (reason := self.kind.needs_gpu(self.options)):
            raise Unsupported(f"needs a GPU: {reason}")
        return self.kind.resolve(self.options, device, demand)
