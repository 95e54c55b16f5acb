"""Deciding what each column is for and how to read it, from a sample of its cells."""
