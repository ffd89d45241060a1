"""Classification, outliers, word counts and comparison."""
