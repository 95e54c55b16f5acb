"""Training: the loop of one network, and the one way from an experiment to a model."""
