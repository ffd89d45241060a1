"""What the workbench and the report show of a collection as a whole."""
