"""Topics and themes: finding, naming, correcting and counting them."""
