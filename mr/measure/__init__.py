"""Replaying traces on resources: the loop, time, memory, sweeps, workers and ranks."""
