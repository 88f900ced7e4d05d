"""Gaps, for the models that cannot take them."""

from dataclasses import replace

import numpy as np

from foretell.kernels.gaps import fill
from foretell.series.panel import Panel


def fill_gaps(panel: Panel) -> Panel:
    """The panel with every gap estimated from its own series' visible values."""
    if not np.isnan(panel.values).any():
        return panel
    panel = panel.compact()
    filled = panel.values.copy()
    fill(panel.values, panel.starts, panel.ends, panel.calendar.season, filled)
    return replace(panel, values=filled)
