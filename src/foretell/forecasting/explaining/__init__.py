"""A forecast split into trend, seasons, holidays and drivers, and their effects in words."""
