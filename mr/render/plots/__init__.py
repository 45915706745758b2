"""Figures, drawn with matplotlib and no display."""
