"""Backtested forecasts, predictions and exploration from a table as you saved it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretell.errors import InputError, InputWarning
from foretell.lazy import importing

if TYPE_CHECKING:
    from foretell import models
    from foretell.evaluating import evaluate
    from foretell.evaluation.result import Evaluation
    from foretell.explore.anomalies import AnomalyResult, anomalies
    from foretell.explore.cluster import ClusterResult, cluster
    from foretell.explore.embed import EmbedResult, embed
    from foretell.explore.inspect import InspectResult, inspect
    from foretell.explore.topics import TopicsResult, topics
    from foretell.forecasting.api import forecast
    from foretell.forecasting.distributed import DistributedResult
    from foretell.forecasting.result import ForecastResult
    from foretell.loading import load
    from foretell.notes import Note
    from foretell.results import Predictions
    from foretell.tabular.fit import fit
    from foretell.tabular.result import FitResult
    from foretell.tabular.selection import select_features
    from foretell.tabular.sklearn_api import Classifier, Regressor
    from foretell.tabular.validation.splitters import MovingWindowKFold, ts_train_test_split

__version__ = "0.1.0"

__all__ = [
    "AnomalyResult",
    "Classifier",
    "ClusterResult",
    "DistributedResult",
    "EmbedResult",
    "Evaluation",
    "FitResult",
    "ForecastResult",
    "InputError",
    "InputWarning",
    "InspectResult",
    "MovingWindowKFold",
    "Note",
    "Predictions",
    "Regressor",
    "TopicsResult",
    "anomalies",
    "cluster",
    "embed",
    "evaluate",
    "fit",
    "forecast",
    "inspect",
    "load",
    "models",
    "select_features",
    "topics",
    "ts_train_test_split",
]

# Each job's libraries take up to a second to import, so a name is loaded when first used.
_MODULES = {
    "evaluating": ("evaluate",),
    "evaluation.result": ("Evaluation",),
    "explore.anomalies": ("anomalies", "AnomalyResult"),
    "explore.cluster": ("cluster", "ClusterResult"),
    "explore.embed": ("embed", "EmbedResult"),
    "explore.inspect": ("inspect", "InspectResult"),
    "explore.topics": ("topics", "TopicsResult"),
    "forecasting.api": ("forecast", "ForecastResult"),
    "forecasting.distributed": ("DistributedResult",),
    "loading": ("load",),
    "notes": ("Note",),
    "results": ("Predictions",),
    "tabular.fit": ("fit", "FitResult"),
    "tabular.selection": ("select_features",),
    "tabular.sklearn_api": ("Classifier", "Regressor"),
    "tabular.validation.splitters": ("MovingWindowKFold", "ts_train_test_split"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("foretell.models")
    if name in _HOMES:
        with importing:
            return getattr(import_module(f"foretell.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'foretell' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
