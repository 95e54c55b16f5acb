"""From a config and its data to an `Experiment`. Every default is chosen here."""
