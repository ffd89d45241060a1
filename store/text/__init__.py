"""Preparing text for the model, and splitting it into words."""
