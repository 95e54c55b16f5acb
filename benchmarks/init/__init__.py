"""What the benchmarks of initialisation and diagnosis share."""
