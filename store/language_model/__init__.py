"""Runs a small chat model on ONNX Runtime, from its publisher's weights."""
