"""What a model chose for itself, where the user left a setting open."""

from collections import Counter

from foretell.notes import note, warning
from foretell.words import listed

_MOST_NAMED = 5
NEEDS_OPENMP = (
    "Boosted trees need the system's OpenMP library, which is missing. Install it with `brew install libomp` on a Mac,"
    " or `apt-get install libgomp1` on Debian and Ubuntu."
)


@note
def setting_chosen(model: str, setting: str, counts: dict[str, int], among: int) -> str:
    """`counts` says how many series, `among` all, got each value."""
    commonest = Counter(counts).most_common(_MOST_NAMED)
    told = [value + (f" for {count:,} series" if among > 1 else "") for value, count in commonest]
    return f"{model} chose the {setting} {listed(told)}."


@warning
def openmp_missing() -> str:
    return f"Went on without LightGBM, so the result may be less accurate. {NEEDS_OPENMP}"
