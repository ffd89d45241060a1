"""Numerical methods. They take arrays and return arrays."""
