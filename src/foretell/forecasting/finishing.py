"""Turn a blended opinion into the forecasts that are shown: at the asked levels, within bounds, in whole units."""

import numpy as np

from foretell.arrays import Floats
from foretell.forecasting.calibration import at_levels
from foretell.forecasting.members import Opinion
from foretell.forecasting.outcome import Forecasts, Settings
from foretell.models.traits import Traits

_BAND = (0.1, 0.9)


def finish(opinion: Opinion, traits: Traits, settings: Settings) -> Forecasts:
    low, high = settings.bounds or (None, None)
    floor = np.full(len(traits.low), -np.inf if low is None else low, dtype=float)
    if settings.bounds is None:
        floor[traits.low >= 0] = 0.0
    ceiling = np.inf if high is None else high
    levels = (0.5, *_BAND, *settings.levels)
    quantiles = opinion.median[..., None] + at_levels(opinion.offsets, levels)
    # Slow items sell in whole units, so their quantiles are whole; the mean is not, which lets it add up.
    counted = traits.unit > 0
    units = traits.unit[counted, None, None]
    quantiles[counted] = _whole(quantiles[counted] / units, np.array(levels)) * units
    quantiles = np.clip(quantiles, floor[:, None, None], ceiling)
    # What has sold before may sell again, so its expected value is never quite 0.
    least = np.where(traits.sparse & (traits.high > 0), 0.05 * traits.high / np.maximum(traits.known, 1), -np.inf)
    mean = np.clip(np.maximum(opinion.mean, least[:, None]), floor[:, None], ceiling)
    unseen = traits.known == 0
    mean[unseen], quantiles[unseen] = np.nan, np.nan
    return Forecasts(mean=mean, median=quantiles[..., 0], quantiles=quantiles[..., 3:], band=quantiles[..., 1:3])


def _whole(quantiles: Floats, levels: Floats) -> Floats:
    """Upper quantiles round down, since they then hold just the values that they were calibrated to hold."""
    nearest = np.round(quantiles) + 0.0
    return np.where(levels > 0.5, np.maximum(np.floor(quantiles + 1e-6), nearest[..., :1]), nearest)
