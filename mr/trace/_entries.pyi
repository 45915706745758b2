from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def entry_columns(
    entries: list[Any],
    codes: dict[str, int],
    failure: int,
    first_free: int,
    stream_of: Callable[[Any], int],
    stack_of: Callable[[Any], int],
    at: NDArray[np.int64],
) -> list[NDArray[Any]]:
    """Code (-1 for an unknown action), address, size, stream, time and stack. `at[0]` is the entry being read."""
