"""From a typed table to series that are ready to forecast."""
