"""Penalised least squares whose penalties, outliers and memory of past errors are all learned from the series."""

from dataclasses import dataclass, fields
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.decomposition import eliminate, follow, try_gains, whiten
from foretell.models.decomposition.terms import RegressionTerms

HELD_AT_ZERO = 1e-14  # a coefficient with this variance stays out of the fit
NO_LIMIT = 1e15
STEPS_TO_CHOOSE_GAINS = 2048

_CACHED_CELLS = 2**17
_LEAST_NOISE = 1e-7  # of the series' own scale
_OUTLIER = 2.5  # standard deviations
_FIRST_GAINS = (0.1, 0.4, 0.0, 0.7)
_FIRST_LOOSENESS = 10  # the first fit is penalised lightly, since the noise is not yet known
_PRIOR_COUNT = 0.5  # a block's expected variance weighs as much as this many coefficients
_TEMPER = 0.2  # below the likelihood's 0.5: one-step errors say only so much about longer ones


@dataclass(eq=False)
class Estimate:
    """A fit in progress, for a batch of series on their standardised scale. Every field has a row per series."""

    target: Floats  # [series, steps]; NaN for gaps
    trust: Floats  # [series, steps]; 1, less for an outlier, 0 for a gap
    robust: Flags  # whether to look for outliers at all
    gains: Floats  # [series, 4]; see kernels.decomposition
    variances: Floats  # [series, terms]; of the coefficients beforehand, relative to the noise's
    coefficients: Floats  # [series, terms]
    uncertainty: Floats  # [series, terms]; of the coefficients afterwards, relative to the noise's variance
    residuals: Floats  # [series, steps]
    noise: Floats  # the standard deviation of a one-step error
    loss: Floats  # the mean squared one-step error of the best filter
    limit: Floats  # an error beyond this is an outlier

    @classmethod
    def start(cls, terms: RegressionTerms, target: Floats, trust: Floats, robust: Flags) -> Self:
        """A first guess, with a straight trend."""
        count = len(target)
        variances = np.concatenate(
            [np.maximum(block.shape * block.variance * _FIRST_LOOSENESS, block.opening) for block in terms.blocks]
        )
        variances[terms.slices["change_points"]] = HELD_AT_ZERO
        gains, variances = np.tile(_FIRST_GAINS, (count, 1)), np.tile(variances, (count, 1))
        # The season is first taken to remember about a third of the history.
        gains[:, 2] = min(3 * terms.echo / target.shape[1], 0.3) if terms.echo > 1 else 0
        coefficients, uncertainty = np.zeros((2, *variances.shape))
        noise, loss, limit = np.full((3, count), NO_LIMIT)
        return cls(target, trust, robust, gains, variances, coefficients, uncertainty, target, noise, loss, limit)

    def take(self, chosen: Integers | Flags) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def put(self, chosen: Integers | Flags, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[chosen] = getattr(other, field.name)

    @property
    def determined(self) -> Floats:
        """[series, terms]; the share of each coefficient that comes from the data and not from the penalty."""
        return np.clip(1 - self.uncertainty / self.variances, 0, 1)


def zero_gaps(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0.0, values)


def refit(estimate: Estimate, terms: RegressionTerms, design: Floats, relearnings: int) -> None:
    """Solve for the coefficients, so many times again with relearned penalties. `design` has a spare last column."""
    design[..., -1] = zero_gaps(estimate.target)
    products = _products(estimate, terms, design)
    _solve(estimate, products)
    for _ in range(relearnings):
        relearn(estimate, terms)
        _solve(estimate, products)
    estimate.residuals = estimate.target - (design[..., :-1] @ estimate.coefficients[..., None])[..., 0]


def _products(estimate: Estimate, terms: RegressionTerms, design: Floats) -> Floats:
    """The normal equations, made a few series at a time so that the whitened columns stay in the cache."""
    count, steps, width = design.shape
    size = min(max(1, _CACHED_CELLS // (steps * width)), count)
    products, scratch = np.empty((count, width, width)), np.empty((size, steps, width))
    for start in range(0, count, size):
        some, errors = slice(start, start + size), scratch[: count - start]
        whiten(design[some], estimate.trust[some], estimate.gains[some], _memory(len(errors), terms, width), errors)
        np.matmul(errors.transpose(0, 2, 1), errors, out=products[some])
    return products


def _memory(series: int, terms: RegressionTerms, columns: int) -> Floats:
    return np.zeros((series, 2 + terms.echo, columns))


def _solve(estimate: Estimate, products: Floats) -> None:
    systems = products.copy()
    diagonal = np.einsum("sii->si", systems)[:, :-1]
    # The second term keeps a driver and its copy apart in floating point.
    diagonal += 1 / estimate.variances + 1e-11 * diagonal
    estimate.uncertainty = np.zeros_like(estimate.variances)
    eliminate(systems, estimate.uncertainty, np.empty(systems.shape[1]))
    estimate.coefficients = -systems[:, -1, :-1]
    freedom = np.maximum((estimate.trust > 0).sum(axis=1) - 1, 1)
    estimate.noise = np.sqrt(np.maximum(systems[:, -1, -1] / freedom, _LEAST_NOISE**2))


def relearn(estimate: Estimate, terms: RegressionTerms) -> None:
    """MacKay's update: a variance is the squared coefficients over how many of them the data determined.

    Each block learns one, and each coefficient departs from its block's as far as `evenness` lets it. That is what
    leaves only a few change points, or a single day of the month.
    """
    squares, determined = (estimate.coefficients / estimate.noise[:, None]) ** 2, estimate.determined
    variances = np.empty_like(squares)
    for block in terms.blocks:
        place = terms.slices[block.name]
        if place.start == place.stop:
            continue
        sizes, counts = squares[:, place] / block.shape, determined[:, place]
        shared = (sizes.sum(axis=1) + _PRIOR_COUNT * block.variance) / (counts.sum(axis=1) + _PRIOR_COUNT)
        if block.paired:
            sizes, counts = ((each[:, ::2] + each[:, 1::2]).repeat(2, axis=1) for each in (sizes, counts))
        variances[:, place] = block.shape * (sizes + block.evenness * shared[:, None]) / (counts + block.evenness)
    estimate.variances = np.where(estimate.variances > HELD_AT_ZERO, variances, HELD_AT_ZERO)


def carry(
    residuals: Floats, gains: Floats, limit: Floats, echo: int, fitted: Integers | None = None
) -> tuple[Floats, Floats]:
    """The level, transient and echo [3, series, steps] that earlier residuals predict, and the trust in each step."""
    carried, trust = np.zeros((3, *residuals.shape)), np.zeros(residuals.shape)
    fitted = np.full(len(residuals), residuals.shape[1]) if fitted is None else fitted
    follow(residuals, gains, limit, fitted, echo, carried, trust)
    return carried, trust


def retrust(estimate: Estimate, terms: RegressionTerms) -> None:
    """Find the outliers anew, against a scale that they do not inflate."""
    residuals, scale = estimate.residuals, estimate.noise
    carried, _ = carry(residuals, estimate.gains, _OUTLIER * scale, terms.echo)
    errors = zero_gaps(np.abs(residuals - carried.sum(axis=0)))
    known = np.isfinite(residuals).sum(axis=1)
    for _ in range(3):
        scale = np.sqrt(np.pi / 2) * np.minimum(errors, _OUTLIER * scale[:, None]).sum(axis=1) / known
    # A fit to few points hugs them, so its errors understate the noise.
    limit = _OUTLIER * np.maximum(scale * (1 + 10 / known), _LEAST_NOISE)
    estimate.limit = np.where(estimate.robust, limit, NO_LIMIT)
    estimate.trust = carry(residuals, estimate.gains, estimate.limit, terms.echo)[1]


def choose_gains(estimate: Estimate, terms: RegressionTerms) -> None:
    """Average the candidate filters by how well they predict the recent residuals."""
    recent = max(STEPS_TO_CHOOSE_GAINS, 8 * terms.echo)
    trust = np.ascontiguousarray(estimate.trust[:, -recent:])
    candidates = _candidates(terms.echo > 1)
    memory = _memory(len(trust), terms, candidates.shape[1])
    if estimate.trust.shape[1] > recent:
        carried, _ = carry(estimate.residuals, estimate.gains, estimate.limit, terms.echo)
        memory[:, 0] = carried[:, :, -recent].sum(axis=0)[:, None]
    losses = np.full((len(trust), candidates.shape[1]), _LEAST_NOISE**2)
    try_gains(zero_gaps(estimate.residuals[:, -recent:]), trust, candidates, memory, losses)
    known, least = np.maximum((trust > 0).sum(axis=1), 1), losses.min(axis=1)
    # Where the data cannot say, a level that moves is the safer guess.
    weights = (least[:, None] / losses) ** (_TEMPER * known[:, None]) * np.exp(candidates[0])
    estimate.gains = (weights[:, None] * candidates).sum(axis=2) / weights.sum(axis=1, keepdims=True)
    estimate.loss = least / known


@cache
def _candidates(seasonal: bool) -> Floats:
    """[4, filters]. They are stable, and so is any average of them."""
    levels = (0.0, 0.03, 0.1, 0.25, 0.5, 0.8, 1.0)
    transients = [(0.0, 0.7), *product((0.3, 0.7, 1.1), (0.7, 0.95))]
    echoes = (0.0, 0.2, 0.7) if seasonal else (0.0,)
    filters = [
        (level, gain, echo * (1 - 0.7 * level), fading)
        for level, (gain, fading), echo in product(levels, transients, echoes)
        if level + gain <= 1.3
    ]
    return np.array(filters).T.copy()
