"""Benchmarks of allocators, benchmarks of mrbench itself, and the GPU check. Run them from the repository root."""
