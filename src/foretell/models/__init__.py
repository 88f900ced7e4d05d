"""The forecasting models. Pass their names, or objects with settings, as `forecast(models=...)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretell.errors import require_choice
from foretell.models.base import Model, Prediction, State, Task

if TYPE_CHECKING:
    from foretell.models.arima import ARIMA
    from foretell.models.autoregression import AutoRegression
    from foretell.models.baselines import Drift, Naive, SeasonalNaive
    from foretell.models.boosted import Boosted
    from foretell.models.chronos import Chronos
    from foretell.models.decomposition import Decomposition
    from foretell.models.ets import ETS
    from foretell.models.intermittent import Intermittent
    from foretell.models.linear import Linear
    from foretell.models.mstl import MSTL
    from foretell.models.neural import Neural, NeuralPrior, NeuralWindow
    from foretell.models.theta import Theta

__all__ = [
    "ARIMA",
    "ETS",
    "MSTL",
    "AutoRegression",
    "Boosted",
    "Chronos",
    "Decomposition",
    "Drift",
    "Intermittent",
    "Linear",
    "Model",
    "Naive",
    "Neural",
    "NeuralPrior",
    "NeuralWindow",
    "Prediction",
    "SeasonalNaive",
    "State",
    "Task",
    "Theta",
]

# Name: (module, class). Saved files are rebuilt from this table, never from an import path of their own.
CATALOGUE = {
    "naive": ("baselines", "Naive"),
    "seasonal_naive": ("baselines", "SeasonalNaive"),
    "drift": ("baselines", "Drift"),
    "ets": ("ets", "ETS"),
    "theta": ("theta", "Theta"),
    "arima": ("arima", "ARIMA"),
    "mstl": ("mstl", "MSTL"),
    "intermittent": ("intermittent", "Intermittent"),
    "decomposition": ("decomposition", "Decomposition"),
    "autoregression": ("autoregression", "AutoRegression"),
    "linear": ("linear", "Linear"),
    "boosted": ("boosted", "Boosted"),
    "neural": ("neural", "Neural"),
    "neural_prior": ("neural", "NeuralPrior"),
    "neural_window": ("neural", "NeuralWindow"),
    "chronos": ("chronos", "Chronos"),
}


def model_class(name: str) -> type[Model]:
    require_choice("A name in models", name, CATALOGUE)
    module, title = CATALOGUE[name]
    return getattr(import_module(f"foretell.models.{module}"), title)


def __getattr__(title: str) -> Any:
    for name, (_, known) in CATALOGUE.items():
        if known == title:
            return model_class(name)
    raise AttributeError(f"module 'foretell.models' has no attribute {title!r}")
