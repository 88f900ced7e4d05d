"""What the longer series of a panel have in common, for a short one to borrow: their seasons and their spread."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.lazy import no_warnings
from foretell.metrics import mean_of_known
from foretell.models.traits import Traits
from foretell.series.panel import Panel

LEADS = 2 ** np.arange(10)
# Without peers: how far a series of which little is known strays at each lead, four times in five, in logarithms.
USUAL_SPREAD = np.minimum(0.25 * LEADS**0.3, 1.0)
_FEWEST, _MOST, _CYCLES = 3, 300, 4


@dataclass(frozen=True, eq=False)
class Peers:
    profiles: list[Floats]  # for each of the calendar's seasons, by phase, in logarithms; empty if too few saw it
    spread: Floats  # [LEADS]; as USUAL_SPREAD
    length: float  # of a typical one
    # So many steps up to this calendar position are wild for the panel as a whole. This is judged on every run.
    odd_steps: int = 0
    end: int = 0

    def profile(self, season: int) -> Floats:
        return self.profiles[season] if season < len(self.profiles) else np.zeros(0)

    def season_at(self, season: int, period: float, positions: Integers) -> Floats:
        return self.profiles[season][_phases(positions, period)]


def learn_peers(panel: Panel, traits: Traits) -> Peers:
    seasons = panel.calendar.seasons
    able = np.flatnonzero((traits.low >= 0) & ~traits.sparse & (traits.high > traits.low) & (traits.known >= 8))
    if len(able) < _FEWEST:
        return Peers([], USUAL_SPREAD, 0.0)
    if (whole := traits.known[able] >= max(seasons, default=0)).sum() >= _FEWEST:
        able = able[whole]
    able = able[:: -(-len(able) // _MOST)]
    sample = panel.take(able)
    steps = int(min(sample.lengths.max(), _CYCLES * max(*seasons, 16, 16)))
    values, positions = sample.recent(steps), sample.last[:, None] + np.arange(1 - steps, 1)
    logarithms = np.log(np.maximum(values, 0.03 * mean_of_known(values, axis=1)[:, None] + 1e-300))
    profiles = []
    with no_warnings():
        for period in seasons:
            profiles.append(_profile(logarithms, positions, period))
            logarithms = logarithms - (profiles[-1][_phases(positions, period)] if len(profiles[-1]) else 0.0)
    spread = USUAL_SPREAD.copy()
    for index, lead in enumerate(LEADS):
        moves = np.abs(logarithms[:, lead:] - logarithms[:, :-lead])[:, -24:]
        if (moves := moves[np.isfinite(moves)]).size >= 20:
            spread[index:] = np.quantile(moves, 0.8) * USUAL_SPREAD[index:] / USUAL_SPREAD[index]
    return Peers(profiles, spread, float(np.median(traits.known[able])))


def typical_series(panel: Panel) -> Panel | None:
    """The mean of some series that reach the latest end, each as a share of its own mean; None if they are too few."""
    latest = np.flatnonzero(panel.last == panel.last.max())
    sample = panel.take(latest[:: -(-len(latest) // _MOST)])
    values = sample.recent(int(min(np.median(sample.lengths), _CYCLES * max((*panel.calendar.seasons, 25)))))
    values = values[(np.fmin.reduce(values, axis=1) >= 0) & (np.fmax.reduce(values, axis=1) > 0)]
    if len(values) <= _FEWEST:
        return None
    # Capped, so that no one series' spike is the panel's.
    shares = mean_of_known(np.minimum(values / mean_of_known(values, axis=1)[:, None], 3), axis=0)
    one = np.ones(1, np.int64)
    return Panel(shares, 0 * one, len(shares) * one, sample.last[:1] + 1 - len(shares), panel.calendar, panel.keys[:1])


def _phases(positions: Integers, period: float) -> Integers:
    return ((positions + 0.5) % period / period * round(period)).astype(np.int64)


def _profile(logarithms: Floats, positions: Integers, period: float) -> Floats:
    """The median series' season, shrunk by how much of it their disagreement could have made."""
    bins, seen = round(period), np.isfinite(logarithms).sum(axis=1) >= 0.9 * period
    if seen.sum() < _FEWEST:
        return np.zeros(0)
    logarithms, positions = logarithms[seen], positions[seen]
    growth = np.nan_to_num(mean_of_known(logarithms[:, bins:] - logarithms[:, :-bins], axis=1)) / bins
    rest = logarithms - growth[:, None] * np.arange(logarithms.shape[1])
    known = np.isfinite(rest)
    cells, size = (np.arange(len(rest))[:, None] * bins + _phases(positions, period))[known], len(rest) * bins
    own = (np.bincount(cells, rest[known], size) / np.bincount(cells, minlength=size)).reshape(-1, bins)
    own -= mean_of_known(own, axis=1)[:, None]
    shared = np.nan_to_num(np.nanmedian(own, axis=0))
    noise = 2 * np.nanmean((own - shared) ** 2) / (len(own) - 1)
    return shared * max(1 - noise / (shared.var() + 1e-12), 0.0)
