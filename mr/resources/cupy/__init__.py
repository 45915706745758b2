"""CuPy's memory pools."""
