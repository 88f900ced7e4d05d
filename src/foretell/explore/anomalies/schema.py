"""What a saved `anomalies` holds."""

from typing import Any

from foretell.explore.anomalies.detectors import Isolation, LocalFactor, Remoteness
from foretell.explore.anomalies.model import RowJudge
from foretell.explore.anomalies.series import SeriesJudge
from foretell.explore.result import SPACE, saved_with
from foretell.learners.schema import FOREST
from foretell.saving.schema import NUMBER, WHOLE, Array, OneOf, Record, require
from foretell.series.schema import CALENDAR, KEYS, ROLES

_DETECTOR = OneOf(
    remoteness=Record(
        Remoteness,
        everyone=Array("f", None, "features"),
        whitening=Array("f", "features", "features"),
        typical=Array("f", None, "features"),
        floor=NUMBER,
        usual=Array("f", 2),
        apart=NUMBER,
    ),
    isolation_forest=Record(Isolation, forest=FOREST),
    lof=Record(
        LocalFactor,
        points=Array("f", "points", "features"),
        reaches=Array("f", "points"),
        densities=Array("f", "points"),
        count=WHOLE,
    ),
)
_ROWS = Record(
    RowJudge,
    space=SPACE,
    centres=Array("f", "features"),
    spreads=Array("f", "features"),
    detector=_DETECTOR,
    threshold=NUMBER,
    ordinary=Array("f", None, "features"),
)


def _norms(**fields: Any) -> Any:
    # Imported late, since the decomposition brings Numba, which anomalies among rows do not need.
    from foretell.explore.anomalies.surprises import Norms

    # There is no learning again here: a new design needs a migration that keeps the answers.
    require(fields["design"] == Norms.design, f"its decomposition is of design {fields['design']}, not {Norms.design}")
    return Norms(**fields)


# The state of the decomposition, in its design 1.
_STATE = Record(
    dict,
    **dict.fromkeys(("lift", "centre", "scale", "noise", "limit", "least"), Array("f", "series")),
    **dict.fromkeys(("first", "length"), Array("i", "series")),
    **dict.fromkeys(("driver_mean", "driver_origin", "driver_weight"), Array("f", "series", 0)),
    coefficients=Array("f", "series", "terms"),
    clear=Array("b", "series", "terms"),
    gains=Array("f", "series", 4),
    multiplicative=Array("b", "series"),
)
NORMS = Record(
    _norms,
    design=WHOLE,
    state=_STATE,
    **dict.fromkeys(("first", "starts", "lengths"), Array("i", "series")),
    **dict.fromkeys(("slow", "near"), Array("f", "points")),
    profile=Array("f", "series", None),
    scales=Array("f", "series", 2),
    threshold=NUMBER,
)
_SERIES = Record(SeriesJudge, roles=ROLES, calendar=CALENDAR, keys=KEYS, norms=NORMS, threshold=NUMBER)

ANOMALIES = saved_with(OneOf(rows=_ROWS, series=_SERIES))
