"""The forecasting models. Pass their names, or objects with settings, as `forecast(models=...)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretell.errors import require_choice, subject
from foretell.models.base import Model, Prediction, State, Task

if TYPE_CHECKING:
    from foretell.models.autoregression import AutoRegression
    from foretell.models.decomposition import Decomposition
    from foretell.models.pooled.boosted import Boosted
    from foretell.models.pooled.chronos import Chronos
    from foretell.models.pooled.linear import Linear
    from foretell.models.pooled.neural import Neural, NeuralPrior, NeuralWindow
    from foretell.models.statistical.arima import ARIMA
    from foretell.models.statistical.baselines import Drift, Naive, SeasonalNaive
    from foretell.models.statistical.ets import ETS
    from foretell.models.statistical.intermittent import Intermittent
    from foretell.models.statistical.mstl import MSTL
    from foretell.models.statistical.theta import Theta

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
    "naive": ("statistical.baselines", "Naive"),
    "seasonal_naive": ("statistical.baselines", "SeasonalNaive"),
    "drift": ("statistical.baselines", "Drift"),
    "ets": ("statistical.ets", "ETS"),
    "theta": ("statistical.theta", "Theta"),
    "arima": ("statistical.arima", "ARIMA"),
    "mstl": ("statistical.mstl", "MSTL"),
    "intermittent": ("statistical.intermittent", "Intermittent"),
    "decomposition": ("decomposition", "Decomposition"),
    "autoregression": ("autoregression", "AutoRegression"),
    "linear": ("pooled.linear", "Linear"),
    "boosted": ("pooled.boosted", "Boosted"),
    "neural": ("pooled.neural", "Neural"),
    "neural_prior": ("pooled.neural", "NeuralPrior"),
    "neural_window": ("pooled.neural", "NeuralWindow"),
    "chronos": ("pooled.chronos", "Chronos"),
}


def model_class(name: str) -> type[Model]:
    require_choice(f"A name in {subject('models')}", name, CATALOGUE)
    module, title = CATALOGUE[name]
    return getattr(import_module(f"foretell.models.{module}"), title)


def __getattr__(title: str) -> Any:
    for name, (_, known) in CATALOGUE.items():
        if known == title:
            return model_class(name)
    raise AttributeError(f"module 'foretell.models' has no attribute {title!r}")


def __dir__() -> list[str]:
    return __all__
