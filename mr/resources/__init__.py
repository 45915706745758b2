"""The one resource interface, its registry, and one module a family of allocators."""
