"""Gives documents a position in two dimensions."""
