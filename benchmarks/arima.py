"""Automatic seasonal ARIMA with intervals, against statsforecast's AutoARIMA on M3 quarterly."""

from collections.abc import Iterator

from harness import Comparison, main
from statistical import against_statsforecast


def compare(quick: bool) -> Iterator[Comparison]:
    yield against_statsforecast("arima", "AutoARIMA", "m3_quarterly", quick)


if __name__ == "__main__":
    main(compare)
