import numpy as np
from numpy.typing import NDArray

def first_refused(data: bytes, argument_bytes: NDArray[np.int8]) -> int | None:
    """The offset of the first refused opcode, the data's length if it is cut short, or None if all is well.

    `argument_bytes` gives, by opcode: its argument's width; minus the width of its length field; or 127 to refuse.
    """
