"""The templates, styles and scripts that the report and the workbench share."""
