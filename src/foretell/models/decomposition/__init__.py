"""Trend, seasons, holidays and drivers, fitted together by penalised least squares."""

from foretell.models.decomposition.model import Decomposition

__all__ = ["Decomposition"]
