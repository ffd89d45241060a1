"""Commands that span several features."""
