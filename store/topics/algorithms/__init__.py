"""Finds and names topics. Arrays in, arrays out."""
