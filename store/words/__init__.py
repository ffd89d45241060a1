"""Counts words, and compares texts that are not stored."""
