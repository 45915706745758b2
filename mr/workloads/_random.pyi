import numpy as np
from numpy.typing import NDArray

def generate(
    allocations: int, max_size: int, max_usage: int, probability: int, state: int, distribution: int
) -> tuple[NDArray[np.uint8], NDArray[np.uint32], NDArray[np.uint64]]:
    """The operation, allocation and size columns."""
