"""Pretraining of the forecasting network, on generated series alone. `python -m tools.pretraining --help`."""
