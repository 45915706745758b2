"""Generators of traces, one module each."""
