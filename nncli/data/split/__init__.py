"""Holding rows out, and making sure that they tell the truth."""
