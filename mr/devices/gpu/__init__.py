"""A CUDA device."""
