"""A forecast's summary and report."""
