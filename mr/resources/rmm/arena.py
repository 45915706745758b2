"""RMM's arena resource."""

from ...devices.base import Device
from ...devices.libraries import rmm
from ...devices.scope import UpstreamScope
from ...errors import InputError
from ...specs import Option, Values
from ...units import MIB, align_down, exact_size
from ..base import Resource
from ..demand import Demand
from ..kind import Trait
from .family import RmmKind, aligned_size
from .python_build import RmmResource


class Arena(RmmKind):
    name = "arena"
    summary = "RMM's arenas, one for each thread or stream"
    options = (Option("size", aligned_size, "taken whole at the start (half of free memory)", show=exact_size),)

    def validate(self, options: Values) -> None:
        if options["size"] is not None and options["size"] < MIB:
            raise InputError("an arena is at least 1MiB")

    def needs_gpu(self, options: Values) -> str:
        return "RMM asks the driver for free memory when it builds one"

    def resolve(self, options: Values, device: Device, demand: Demand) -> Values:
        return {"size": options["size"] or align_down(device.free_bytes() // 2)}

    def build(self, settings: Values, scope: UpstreamScope) -> Resource:
        return RmmResource(rmm().mr.ArenaMemoryResource(scope.upstream(), settings["size"]), scope)

    def traits(self, settings: Values) -> list[Trait]:
        return ["preset_size"]
