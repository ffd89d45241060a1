"""Quick readings of the stored results, under filters, for the workbench and the report."""
