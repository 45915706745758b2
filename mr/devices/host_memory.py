"""How much host memory this process may still take."""

import re
from contextlib import suppress
from pathlib import Path

from ..units import KIB

_LIMITS = (("", "memory.max", "memory.current"), ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes"))
"""The folder and the files of cgroups, versions 2 and 1."""


def free_host_bytes(root: Path = Path("/")) -> int:
    """The least of the machine's free memory and what each control group above the process has left."""
    free = [int(re.findall(r"MemAvailable:\s*(\d+)", (root / "proc/meminfo").read_text())[0]) * KIB]
    for group in re.findall(r"^\d+:(?:|.*\bmemory\b.*):/(.*)$", (root / "proc/self/cgroup").read_text(), re.MULTILINE):
        for level in (Path(group), *Path(group).parents):
            for controller, limit, used in _LIMITS:
                folder = root / "sys/fs/cgroup" / controller / level
                with suppress(OSError, ValueError):  # the other version, or no limit
                    free.append(int((folder / limit).read_text()) - int((folder / used).read_text()))
    return max(min(free), 0)
