"""Exploring a table: clusters, anomalies, maps and topics."""
