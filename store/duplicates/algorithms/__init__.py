"""Finds close pairs and groups them. Arrays in, arrays out."""
