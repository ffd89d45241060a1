"""Categories that a person describes and teaches."""
