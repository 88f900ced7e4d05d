"""Models that are fitted to each series on its own."""
