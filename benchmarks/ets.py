"""ETS with intervals, against statsforecast's AutoETS on M3 monthly and quarterly."""

from collections.abc import Iterator

from harness import Comparison, main
from statistical import against_statsforecast


def compare(quick: bool) -> Iterator[Comparison]:
    for data_set in ("m3_monthly", "m3_quarterly"):
        yield against_statsforecast("ets", "AutoETS", data_set, quick)


if __name__ == "__main__":
    main(compare)
