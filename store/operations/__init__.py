"""What the methods of `Store` do."""
