"""Reads sources, decides which document each row is, and stores it."""
