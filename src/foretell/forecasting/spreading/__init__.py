"""Forecasting on a Dask cluster."""
