"""From a typed table to series that are ready to forecast."""

from foretell.series.data import SeriesData
from foretell.series.reading import read_series

__all__ = ["SeriesData", "read_series"]
