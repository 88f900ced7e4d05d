"""The detectors behind `anomalies`, their threshold, reasons and report."""
