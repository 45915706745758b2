from typing import Any

import numpy as np
from numpy.typing import NDArray

def parse_column(kind: str, column: Any, thousands_mark: int) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]:
    """Values and states (0 good, 1 empty, 2 bad) of an Arrow binary array of "number", "time" or "action"."""
