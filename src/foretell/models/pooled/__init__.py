"""Models that learn from all the series together."""
