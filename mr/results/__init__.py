"""The documents that commands return, their files and their comparison."""
