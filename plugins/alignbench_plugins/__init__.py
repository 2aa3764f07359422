"""The built-in entrants and features."""
