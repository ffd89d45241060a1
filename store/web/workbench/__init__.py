"""The pages that `serve` shows in a browser."""
