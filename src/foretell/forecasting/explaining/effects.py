"""One series' trend and seasons in words, and which of its drivers have a clear effect."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.metrics import mean_of_known
from foretell.models.base import State
from foretell.models.decomposition.projection import UNEXPLAINED, final_slope
from foretell.models.decomposition.terms import DAYS_OF_MONTH, SEASON, RegressionTerms, Season
from foretell.series.calendar import moment, span
from foretell.words import listed, number, percent

_MOST_NAMED = 5  # of the change points, or of the days of the month
_CHANCE = 0.01  # of telling any effect of a series on which no driver has one


@dataclass(frozen=True, eq=False)
class Effects:
    """Only what is clear is told. Amounts are at the latest trend."""

    terms: RegressionTerms
    state: State  # of this series alone
    positions: Integers
    parts: dict[str, Floats]  # over the history
    target: str
    growth: float = 0.0  # in logarithms a step, where it compounds
    cycle: int = 0  # steps
    stopped: bool = False

    def sentences(self, drivers: list[str]) -> list[str]:
        if self.stopped:
            return [f"The series has stopped, so the forecast of {self.target} is 0."]
        seasons = [*map(self._season, self.terms.seasons), self._cycle(), self._days_of_month()]
        left = number(float(mean_of_known(np.abs(self.parts[UNEXPLAINED]))))
        told = [self._trend(), self._change_points(), *seasons, *drivers]
        return [*filter(None, told), f"On average, the history is {left} away from the sum of the parts."]

    def clear_drivers(self, values: Floats) -> dict[int, float]:
        """The sign of each column's effect, largest first, where it is more than chance gives among so many.

        `values` [steps, columns] are the drivers' over the history.
        """
        effects, clear = self._block("drivers")
        centred = (values - self.state["driver_mean"][0]) * self.state["driver_weight"][0]
        scores = (
            np.abs(effects) * np.sqrt(np.nansum(centred**2, axis=0)) / (self.state["noise"][0] * self.state["scale"][0])
        )
        least = -NormalDist().inv_cdf(_CHANCE / 2 / len(effects))
        return {index: float(np.sign(effects[index])) for index in clear.tolist() if scores[index] > least}

    @property
    def _level(self) -> float:
        return float(self.parts["trend"][-1])

    def _block(self, name: str) -> tuple[Floats, Integers]:
        """A block's coefficients, unstandardised, and which of them are clear, largest first."""
        place = self.terms.slices[name]
        effects = self.state["coefficients"][0, place] * self.state["scale"][0]
        order = np.argsort(-np.abs(effects), kind="stable")
        return effects, order[self.state["clear"][0, place][order]]

    def _amount(self, effect: float) -> float:
        if self.state["multiplicative"][0]:
            return float((self._level + self.state["lift"][0]) * np.expm1(effect))
        return float(effect)

    def _size(self, amount: float) -> str:
        """A share of the level is added where it is the share that stays the same."""
        if self.state["multiplicative"][0] and self._level > 0:
            return f"{number(abs(amount))} ({percent(abs(amount) / self._level)})"
        return number(abs(amount))

    def _moves(self, effect: float) -> str:
        return f"{'raises' if effect > 0 else 'lowers'} {self.target} by {self._size(self._amount(effect))}"

    def _trend(self) -> str:
        calendar = self.terms.calendar
        opening = f"The trend of {self.target} stands at {number(self._level)}"
        opening += f" as of {moment(calendar, self.positions[-1])}"
        unit = calendar.unit.replace("_", " ")
        if self.growth:
            return f"{opening}, and is growing by {percent(np.expm1(self.growth / calendar.count))} per {unit}."
        if not (len(self._block("slope")[1]) or len(self._block("change_points")[1])):
            return f"{opening}, with no clear slope."
        slope = self._amount(final_slope(self.terms, self.state)[0]) / calendar.count
        return f"{opening}, and is {'rising' if slope > 0 else 'falling'} by {number(abs(slope))} per {unit}."

    def _change_points(self) -> str:
        changes, clear = self._block("change_points")
        # A change between two of the places tried is shared by both; the larger one tells it.
        peaks = [each for each in clear if abs(changes[each]) >= np.abs(changes[max(each - 1, 0) : each + 2]).max()]
        steps = np.round((self.terms.knots[sorted(peaks[:_MOST_NAMED])] + 1) * self.state["length"][0]).astype(int) - 1
        dates = [moment(self.terms.calendar, position) for position in self.state["first"][0] + steps]
        return f"Its slope changed around {listed(dates)}." if dates else ""

    def _season(self, season: Season) -> str:
        if not len(self._block(SEASON + season.name)[1]):
            return ""
        cycle = slice(-round(season.period), None)
        amounts, positions = self.parts[season.name][cycle], self.positions[cycle]
        high, low = (
            f"{self._when(season, positions[step])}, {number(abs(amounts[step]))}"
            for step in (amounts.argmax(), amounts.argmin())
        )
        title = f"season of {season.period:g} steps" if season.name.startswith("season_") else f"{season.name} season"
        return f"The {title} was last highest {high} above the trend, and lowest {low} below it."

    def _cycle(self) -> str:
        if not self.cycle or "cycle" not in self.parts:
            return ""
        amounts, positions = self.parts["cycle"][-self.cycle :], self.positions[-self.cycle :]
        return (
            f"A cycle of {span(self.terms.calendar, self.cycle)} was last highest at "
            f"{self.terms.calendar.label(positions[amounts.argmax()])}, {number(amounts.max())} above the trend."
        )

    def _when(self, season: Season, position: int) -> str:
        calendar = self.terms.calendar
        clock = calendar.local(np.array([position]))
        if clock is None or season.name not in ("yearly", "weekly", "daily"):
            return f"at {calendar.label(position)}"
        local = clock[0].item()
        if season.name == "daily":
            return f"at {local:%H:%M}"
        if season.name == "weekly":
            return f"on {local:%A}" + (f" at {local:%H:%M}" if calendar.within_day else "")
        if calendar.unit == "quarter":
            return f"in quarter {(local.month + 2) // 3}"
        return f"in {local:%B}" if calendar.months else f"around {local.day} {local:%B}"

    def _days_of_month(self) -> str:
        effects, clear = self._block("day_of_month")
        told = [f"{DAYS_OF_MONTH[day]} {self._moves(effects[day])}" for day in clear[:_MOST_NAMED]]
        return f"In each month, {listed(told)}." if told else ""
