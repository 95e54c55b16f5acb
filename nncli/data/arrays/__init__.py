"""Data that comes as arrays, from files or from a generator."""
