"""Forecasts, from anywhere, scored against what then happened."""
