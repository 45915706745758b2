"""The resources by name, and a spec turned into one."""

from dataclasses import dataclass

from ..devices.base import Device
from ..errors import InputError
from ..specs import Values, join_spec, parse_options, split_pairs, split_spec, unknown_name, with_defaults
from .base import Demand, Kind, Unsupported
from .cupy_pools import CUPY, CUPY_ASYNC
from .factory import factory_kind, installed_factories, module_exists
from .null import NULL
from .rmm_device import CUDA, CUDA_ASYNC, MANAGED, PINNED
from .rmm_pools import ARENA, BINNING, FIXED_SIZE, POOL
from .shared_library import LIBRARY
from .torch_cache import TORCH

KINDS = {
    kind.name: kind
    for kind in (
        POOL,
        BINNING,
        CUDA,
        FIXED_SIZE,
        ARENA,
        CUDA_ASYNC,
        MANAGED,
        PINNED,
        CUPY,
        CUPY_ASYNC,
        TORCH,
        NULL,
        LIBRARY,
    )
}
DEFAULT_RESOURCES = ("pool", "binning", "cuda")
ALL = "all"


@dataclass(frozen=True)
class ResourceSpec:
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

    def resolve(self, device: Device, demand: Demand) -> Values:
        """The settings that it will be built with on this device. Raises Unsupported if it cannot be."""
        if device.simulated and (reason := self.kind.needs_gpu(self.options)):
            raise Unsupported(f"needs a GPU: {reason}")
        return self.kind.resolve(self.options, device, demand)


def parse_resource(text: str) -> ResourceSpec:
    name, _, rest = (part.strip() for part in text.partition(":"))
    function, _, options = rest.partition(":")
    if name.lower() in KINDS:
        kind, pairs = KINDS[name.lower()], split_spec(text)[1]
    elif target := installed_factories().get(name.lower()):
        pairs = split_spec(text)[1]
        kind = factory_kind(name.lower(), target, list(pairs))
    elif function and all(part.isidentifier() for part in function.split(".")):
        if not module_exists(name):
            raise InputError(f"resource {text!r}: there is no module {name!r} here or in this environment")
        pairs = split_pairs(options, text)
        kind = factory_kind(f"{name}:{function}", f"{name}:{function}", list(pairs))
    else:
        raise unknown_name("resource", name, [*KINDS, *installed_factories()])
    spec = ResourceSpec(kind, parse_options(kind.name, kind.options, pairs))
    try:
        kind.validate(spec.options)
    except InputError as error:
        raise InputError(f"resource {text!r}: {error}") from None
    return spec


def expand_resources(texts: list[str]) -> list[str]:
    """Checks the specs, spells them one way, and replaces `all` with what it stands for."""
    specs = []
    for text in texts or DEFAULT_RESOURCES:
        if text.strip().lower() == ALL:
            specs += [kind.name for kind in KINDS.values() if kind.in_all] + list(installed_factories())
        else:
            specs.append(parse_resource(text).text)
    return list(dict.fromkeys(specs))
