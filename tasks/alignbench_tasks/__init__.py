"""The standard tasks, one YAML file each, and the studies that reproduce the two papers."""
