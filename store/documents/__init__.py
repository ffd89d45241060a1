"""Writes, lists, exports and embeds documents again, and takes the stored results along."""
