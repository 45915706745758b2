import numpy as np
from numpy.typing import NDArray

class Conflict(Exception): ...

def validate(
    operation: NDArray[np.uint8], allocation: NDArray[np.uint32], size: NDArray[np.uint64], max_size: int
) -> tuple[int, int, int, int]:
    """Allocations, peak live bytes, the peak's event and the largest size. ValueError names a bad event."""

def pair(operation: NDArray[np.uint8], address: NDArray[np.uint64], size: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Each row's allocation number, or -1 for a free at an address not seen before. No address is zero."""
