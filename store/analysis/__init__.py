"""What every stored analysis declares, and the runner that keeps it current."""
