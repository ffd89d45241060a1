"""The tools that `store mcp` serves to an assistant."""
