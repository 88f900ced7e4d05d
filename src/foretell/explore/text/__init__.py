"""The words, models and report behind `topics`."""
