"""A result: its file, and its table of cases."""
