"""Open a saved model of any job."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from typing import Any

from foretell.errors import InputError, checks_keywords, option
from foretell.saving.archive import damage_reported, read_archive
from foretell.saving.migrations import migrate
from foretell.words import listing

# A file names only its kind. Which code rebuilds it is decided here, never by the file.
_CLASSES = {
    "forecast": ("forecasting.result", "ForecastResult"),
    "forecast --scheduler": ("forecasting.distributed", "DistributedResult"),
    "fit": ("tabular.result", "FitResult"),
    "cluster": ("explore.cluster", "ClusterResult"),
    "anomalies": ("explore.anomalies", "AnomalyResult"),
    "embed": ("explore.embed", "EmbedResult"),
    "topics": ("explore.topics", "TopicsResult"),
}


@checks_keywords
def load(path: str | PathLike[str], trusted: str | Sequence[str] | None = ()) -> Any:
    """Open a file written by `.save()` or `--save`, and return the result that was saved.

    Args:
        path: The saved file.
        trusted: The types that your own estimator is built from, and any pretrained model other than the default.
            The error from a plain `load` lists them.
    """
    trusted = [trusted] if isinstance(trusted, str) else list(trusted or ())
    version, kind, contents = read_archive(path, trusted)
    if kind not in _CLASSES:
        raise InputError(f"{path} holds a model of the kind {kind!r}, which this Foretell lacks. Upgrade Foretell.")
    module, name = _CLASSES[kind]
    result_class = getattr(import_module(f"foretell.{module}"), name)
    with damage_reported(path):
        result = result_class.from_saved(migrate(version, kind, contents))
    if unknown := sorted(set(result.downloads()) - set(trusted)):
        raise InputError(
            f"{path} names the pretrained model {listing(unknown)}, which would be downloaded or loaded. If you trust "
            f"the file, name it: {option('trusted', unknown)}."
        )
    return result
