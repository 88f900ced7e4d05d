"""What a saved file holds of a model: its name in the catalogue, and its settings."""

from typing import Any

from foretell.errors import InputError
from foretell.models import CATALOGUE, model_class
from foretell.saving.schema import NUMBER, TEXT, WHOLE, Maybe, Part, Record, Renamed, Sizes, Value

_TUPLE = Value(tuple, list)  # whose items the model checks, as it does a user's
# A model that is not here has no settings.
SETTINGS: dict[str, dict[str, Part | Renamed]] = {
    "arima": {"order": Maybe(_TUPLE), "seasonal_order": Maybe(_TUPLE)},
    "intermittent": {"method": TEXT},
    "decomposition": {
        "mode": TEXT,
        "yearly": Maybe(WHOLE),
        "weekly": Maybe(WHOLE),
        "daily": Maybe(WHOLE),
        "seasons": _TUPLE,
        "day_of_month": Maybe(Value(bool, int)),
        "trend": TEXT,
        "damping": NUMBER,
        "cap": Maybe(NUMBER),
        "floor": Maybe(NUMBER),
        "change_points": WHOLE,
        "change_point_range": NUMBER,
    },
    # The regressor is the user's own estimator, of any class.
    "autoregression": {"window": Maybe(Value(int, tuple, list)), "regressor": Value(object), "strategy": TEXT},
    "chronos": {"source": TEXT, "context": WHOLE},
}


class _CatalogueModel(Part):
    """Like `OneOf`, but it imports only the model that is named, since a model's module may load kernels."""

    def convert(self, value: Any, sizes: Sizes, packing: bool) -> Any:
        if packing:
            if value.name not in CATALOGUE or type(value) is not model_class(value.name):
                raise InputError(
                    f"{type(value).__name__} is a model of your own, which a saved file could not rebuild without "
                    "pickle. Forecast with Foretell's models, or write the table instead."
                )
            return {"name": value.name, "settings": _settings(value.name).pack(value)}
        saved = Record(dict, name=TEXT, settings=Value(dict)).unpack(value)
        if saved["name"] not in CATALOGUE:
            raise InputError(f"The saved forecast uses a model {saved['name']!r} that this Foretell lacks. Upgrade it.")
        return _settings(saved["name"]).unpack(saved["settings"])


def _settings(name: str) -> Record:
    return Record(model_class(name), **SETTINGS.get(name, {}))


MODEL = _CatalogueModel()
