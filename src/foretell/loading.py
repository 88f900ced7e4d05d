"""Open a saved model of any job."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from os import PathLike
from typing import Any

from foretell.errors import InputError
from foretell.results import Result
from foretell.store import damage_reported, read_archive

# A file names only its kind. Which code rebuilds it is decided here, never by the file.
_HOMES = {
    "forecast": "forecasting.forecast",
    "fit": "tabular.fit",
    "cluster": "explore.cluster",
    "anomalies": "explore.anomalies",
    "embed": "explore.embed",
    "topics": "explore.topics",
}


def load(path: str | PathLike[str], trusted: Sequence[str] = ()) -> Any:
    """Open a file written by `.save()` or `--save`, and return the result that was saved.

    `trusted` names types that your own estimator is built from, where the error from a plain `load` asks for them.
    """
    kind, contents = read_archive(path, trusted)
    if kind not in _HOMES:
        raise InputError(f"{path} holds a model of the kind {kind!r}, which this Foretell lacks. Upgrade Foretell.")
    import_module(f"foretell.{_HOMES[kind]}")
    result = next(result for result in _descendants(Result) if result.kind == kind)
    with damage_reported(path):
        return result.from_saved(contents)


def _descendants(parent: type[Result]) -> Iterator[type[Result]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)
