"""What a model chose for itself, where the user left a setting open."""

from collections import Counter

from foretell.notes import note
from foretell.words import listed

_MOST_NAMED = 5


@note
def setting_chosen(model: str, setting: str, counts: dict[str, int], among: int) -> str:
    """`counts` says how many series, `among` all, got each value."""
    commonest = Counter(counts).most_common(_MOST_NAMED)
    told = [value + (f" for {count:,} series" if among > 1 else "") for value, count in commonest]
    return f"{model} chose the {setting} {listed(told)}."
