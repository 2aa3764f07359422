"""The reproductions of the papers. Each runs its tasks and writes a report."""
