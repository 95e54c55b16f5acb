"""Comparing settings: many runs on one split, ranked."""
