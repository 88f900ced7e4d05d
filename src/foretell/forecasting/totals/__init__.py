"""Sums of forecasts: totals with their own quantiles, and hierarchies that add up."""
