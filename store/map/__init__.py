"""Gives documents a place in two dimensions."""
