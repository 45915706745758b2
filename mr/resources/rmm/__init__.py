"""RMM's memory resources."""
