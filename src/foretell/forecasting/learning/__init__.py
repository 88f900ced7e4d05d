"""Backtests, and the weights and calibration that are learned from them."""
