"""The two devices: a CUDA GPU and the simulated device."""
