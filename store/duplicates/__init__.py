"""Duplicate groups, likely duplicates and people's decisions on pairs."""
