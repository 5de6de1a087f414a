"""A crystal's study, from its settings to its results."""
