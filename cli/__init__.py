"""The command line: parses, calls `Store`, prints."""
