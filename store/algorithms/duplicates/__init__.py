"""Finds every pair that may reach a threshold, and builds groups."""
