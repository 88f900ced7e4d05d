"""Between the user's units and the regression's: logarithms, centres and scales, kept in a model's state."""

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.metrics import mean_of_known
from foretell.models.base import State
from foretell.models.decomposition.terms import RegressionTerms

# Before the logarithm, a series is lifted until its lowest value is this share of its mean. Otherwise a value near 0
# would be the largest event in it.
_LOWEST_SHARE = 0.2
_LARGEST_LOG_RATIO = 20
LEAST_SCALE = 1e-300  # that of a series of zeros


def value_scales(values: Floats, multiplicative: Flags) -> State:
    lift = np.maximum(_LOWEST_SHARE * mean_of_known(values, axis=1) - np.nanmin(values, axis=1), 0)
    state: State = {"multiplicative": multiplicative, "lift": np.where(multiplicative, lift, 0.0)}
    transformed = _transform(state, values)
    centre = mean_of_known(transformed, axis=1)
    deviation = mean_of_known(np.abs(transformed - centre[:, None]), axis=1)
    return state | {"centre": centre, "scale": np.maximum(deviation, 1e-12 * np.abs(centre) + LEAST_SCALE)}


def _transform(state: State, values: Floats) -> Floats:
    logged = state["multiplicative"]
    transformed = values + state["lift"][:, None]
    transformed[logged] = np.log(np.where(transformed[logged] > 0, transformed[logged], np.nan))
    return transformed


def to_target(state: State, values: Floats) -> Floats:
    """Values [series, steps] on the scale of the regression. What has no logarithm becomes a gap."""
    with np.errstate(over="ignore"):
        return np.clip((_transform(state, values) - state["centre"][:, None]) / state["scale"][:, None], -1e12, 1e12)


def from_sum(state: State, total: Floats) -> Floats:
    """Values [series, steps] from a sum of parts, which in a multiplicative series is their logarithm."""
    logged = state["multiplicative"]
    values = total.copy()
    ceiling = state["centre"][logged, None] + _LARGEST_LOG_RATIO
    values[logged] = np.exp(np.minimum(total[logged], ceiling)) - state["lift"][logged, None]
    return values


def driver_scales(terms: RegressionTerms, drivers: Floats) -> State:
    """A switch or an event counts from 0, and any other driver from its mean. A constant gets no weight."""
    mean = np.nan_to_num(mean_of_known(drivers, axis=1))
    deviation = np.sqrt(np.nan_to_num(mean_of_known((drivers - mean[:, None]) ** 2, axis=1)))
    switches = terms.events | ((drivers == 0) | (drivers == 1) | np.isnan(drivers)).all(axis=1)
    varies = deviation > 1e-9 * np.abs(mean)
    return {
        "driver_mean": mean,
        "driver_origin": np.where(switches & ~terms.categories, 0.0, mean),
        "driver_weight": varies / np.where(switches | ~varies, 1.0, deviation),
    }


def standardise_drivers(state: State, drivers: Floats) -> Floats:
    """An unknown value counts as the driver's mean."""
    filled = np.where(np.isnan(drivers), state["driver_mean"][:, None], drivers)
    return (filled - state["driver_origin"][:, None]) * state["driver_weight"][:, None]
