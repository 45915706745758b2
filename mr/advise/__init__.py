"""Answers built on replays: fit, explain and tune."""
