"""What a saved `anomalies` holds."""

from foretell.explore.anomalies.detectors import Isolation, LocalFactor, Remoteness
from foretell.explore.anomalies.model import RowJudge
from foretell.explore.anomalies.norms import Norms, Seasons, Units
from foretell.explore.anomalies.scales import Scales
from foretell.explore.anomalies.series import SeriesJudge
from foretell.explore.result import SPACE, saved_with
from foretell.learners.schema import FOREST
from foretell.saving.schema import NUMBER, TEXT, WHOLE, Array, ListOf, OneOf, Record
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
    scales=Record(Scales, **dict.fromkeys(("centres", "spreads", "knees", "bends"), Array("f", "features"))),
    detector=_DETECTOR,
    threshold=NUMBER,
    ordinary=Array("f", None, "features"),
)
_BY_SERIES, _BY_WAVE = Array("f", "series"), Array("f", "series", "waves")
_NORMS = Record(
    Norms,
    units=Record(
        Units, multiplicative=Array("b", "series"), **dict.fromkeys(("lift", "least", "centre", "scale"), _BY_SERIES)
    ),
    seasons=Record(
        Seasons, periods=Array("f", "waves"), cosines=_BY_WAVE, sines=_BY_WAVE, month_days=Array("f", "series", None)
    ),
    **dict.fromkeys(("first", "starts", "lengths"), Array("i", "series")),
    **dict.fromkeys(("level", "near"), Array("f", "points")),
    profile=Array("f", "series", None),
    scales=Array("f", "series", 2),
    **dict.fromkeys(("drift", "rebound", "doubt", "wander"), _BY_SERIES),
    threshold=NUMBER,
)
_SERIES = Record(
    SeriesJudge, roles=ROLES, calendar=CALENDAR, keys=KEYS, norms=_NORMS, threshold=NUMBER, holidays=ListOf(TEXT, tuple)
)

ANOMALIES = saved_with(OneOf(rows=_ROWS, series=_SERIES))
