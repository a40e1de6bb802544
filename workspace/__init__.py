"""The user's machine: paths, byte-safe file changes, search and commands."""
