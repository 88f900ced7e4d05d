"""From a typed table to series that are ready to forecast."""

from foretell.data.series.data import SeriesData
from foretell.data.series.reading import read_series

__all__ = ["SeriesData", "read_series"]
