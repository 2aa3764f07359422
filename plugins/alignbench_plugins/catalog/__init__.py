"""What the built-in plugins register. These modules import nothing heavy."""
