"""Scores how strange each document is."""
