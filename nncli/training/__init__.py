"""The training loop, its checkpoints, and the folder that a run is written to."""
