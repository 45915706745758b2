"""Traces: the columns, their statistics, and one module a file format."""
