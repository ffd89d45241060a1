"""`serve`: the HTTP API and the workbench. Handlers only call `Store`."""
