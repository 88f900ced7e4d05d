"""Forecasting: backtests, combining, calibration and the result."""
