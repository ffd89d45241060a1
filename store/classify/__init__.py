"""Predicts labels from the documents that have one."""
