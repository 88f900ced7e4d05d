"""The state of each series at a cutoff, and the patterns that are taken out before the models see it."""
