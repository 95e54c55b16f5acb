"""A run's folder: reading it, writing it, its record and its checkpoints."""
