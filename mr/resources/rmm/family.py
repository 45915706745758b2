"""What all of RMM's resources share."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from ...devices.libraries import rmm_version
from ...errors import InputError
from ...specs import Values
from ...units import ALIGNMENT, align_up, parse_size
from ..demand import Demand
from ..heap_rules import HeapRules
from ..kind import Kind, ResourceSpec, Snippet, Trait
from .cpp_build import TESTED
from .python_build import quiet_rmm


def aligned_size(text: str) -> int:
    size = parse_size(text)
    if size % ALIGNMENT:
        raise InputError(f"{text} is not a multiple of {ALIGNMENT} bytes; {align_up(size)} is the next that is")
    return size


class RmmKind(Kind):
    library = "RMM"
    one_per_process = False

    def quiet(self, settings: Values) -> AbstractContextManager[object]:
        return nullcontext() if settings.get("build") == "cpp" else quiet_rmm()

    def release(self, options: Values) -> str:
        return f"RMM {rmm_version()}"

    def installation(self) -> str:
        return f"{rmm_version()}; tested with {TESTED}"

    def heap_rules(self, options: Values) -> HeapRules:
        return HeapRules(rounding_known=True)

    def python_lines(self, options: Values) -> list[str]:
        """Lines that build it as `mr`, from `upstream`."""
        return []

    def snippets(self, options: Values) -> list[Snippet]:
        if not (lines := self.python_lines(options)):
            return []
        lines = ["import rmm", "", "upstream = rmm.mr.CudaMemoryResource()", *lines]
        return [Snippet("Python", "\n".join([*lines, "rmm.mr.set_per_device_resource(0, mr)", ""]))]

    def build_trait(self, settings: Values) -> Trait:
        return "cpp_build" if settings.get("build") == "cpp" else "python_build"

    # These choose among all of RMM's kinds, whose modules import this one.

    def suspects(self, spec: ResourceSpec) -> list[ResourceSpec]:
        from . import choices

        return choices.suspects()

    def references(self) -> list[ResourceSpec]:
        from . import choices

        return choices.references()

    def candidates(self, spec: ResourceSpec, demand: Demand, capacity: int) -> Iterable[ResourceSpec]:
        from . import choices

        return choices.candidates(spec, demand, capacity)

    def remedies(self, spec: ResourceSpec, demand: Demand, capacity: int) -> Iterable[ResourceSpec]:
        from . import choices

        return choices.remedies(spec, demand, capacity)
