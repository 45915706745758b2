"""The allocations of a training loop whose batches grow. On a device with 8 GiB it runs out with memory still free.

train.json is its snapshot, from PyTorch 2.14.1 on mrbench's simulated runtime.
"""

import torch

MIB = 1 << 20
BYTES = {"dtype": torch.uint8, "device": "cuda"}


def step(length):
    """The result is small, and lands in the segment that the activations left."""
    activations = torch.empty(length * MIB, **BYTES)
    del activations
    return torch.empty(24 * MIB, **BYTES)


weights = torch.empty(2048 * MIB, **BYTES)
outputs = [step(length) for length in range(2600, 4200, 400)]
