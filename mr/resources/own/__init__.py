"""Users' own allocators."""
