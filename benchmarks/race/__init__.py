"""The sections of `benchmarks.speed`."""
