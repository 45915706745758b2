from typing import Any

import numpy as np
from numpy.typing import NDArray

def parse_column(kind: str, column: Any, delimiter: int) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]:
    """Values, and for each 0 if it is good, 1 if empty and 2 if bad. A `label` is 1 where it names a total."""
