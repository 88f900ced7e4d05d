"""Amazon's pretrained Chronos models, through the extra `pretrained`."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from foretell.arrays import Floats
from foretell.errors import InputError, import_extra, option, require_whole_number
from foretell.models.base import LEVELS, Model, Prediction, State, Task
from foretell.series.panel import Panel

_DEFAULT_SOURCE = "amazon/chronos-2"
_BATCH = 32
_MOST_DRIVERS = 8  # each costs as much as another series
# Chronos-Bolt knows only the 10% to 90% quantiles; a normal distribution's 2.5% lies this much further out.
_TAIL_REACH = 1.53
_running = threading.Lock()  # PyTorch's thread count belongs to the process


@dataclass(frozen=True)
class Chronos(Model):
    """A pretrained Chronos-2 or Chronos-Bolt model. It needs the extra `pretrained`.

    Args:
        source: A name on huggingface.co, or a local folder.
        context: How many of each series' last steps it is shown.
    """

    name: ClassVar[str] = "chronos"
    pooled: ClassVar[bool] = True
    handles_gaps: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True

    source: str = _DEFAULT_SOURCE
    context: int = 1024

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", str(self.source))
        require_whole_number("Chronos' context", self.context)

    def check_installed(self) -> None:
        _library()

    def downloads(self) -> list[str]:
        return [] if self.source == _DEFAULT_SOURCE else [self.source]

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        return {}

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        pipeline, panel = _load(self.source), panel.tail(self.context)
        import torch

        quantiles = np.full((len(panel), task.horizon, len(LEVELS)), np.nan)
        # Series of like length share a batch, so that little of it is padding.
        order = np.argsort(panel.lengths, kind="stable")
        with _running:
            usual = torch.get_num_threads()
            torch.set_num_threads(task.threads)
            try:
                for start in range(0, len(order), _BATCH):
                    if task.must_stop():
                        break
                    batch = order[start : start + _BATCH]
                    quantiles[batch] = _forecast(pipeline, panel.take(batch), task.horizon)
            finally:
                torch.set_num_threads(usual)
        return Prediction.from_quantiles(np.sort(quantiles, axis=2))


def _library() -> Any:
    return import_extra("chronos", "pretrained", f"The model chronos, part of {option('preset', 'best')},")


@lru_cache(maxsize=2)
def _load(source: str) -> Any:
    chronos = _library()
    import torch
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return chronos.BaseChronosPipeline.from_pretrained(source, device_map=device)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The pretrained model {source!r} could not be loaded: {str(error).splitlines()[0]} "
            "Check the connection, or give a local folder as ft.models.Chronos(source=...)."
        ) from error


def _forecast(pipeline: Any, panel: Panel, horizon: int) -> Floats:
    """[series, horizon, LEVELS]. Values go in standardised, since float32 would lose small moves on a large level."""
    import torch
    from chronos import Chronos2Pipeline

    history = [panel.series(index) for index in range(len(panel))]
    centres = np.array([np.nanmean(values) for values in history])
    spreads = np.array([np.nanstd(values) for values in history])
    targets = [
        torch.tensor((values - centre) / (spread or 1.0), dtype=torch.float32)
        for values, centre, spread in zip(history, centres, spreads, strict=True)
    ]
    if isinstance(pipeline, Chronos2Pipeline):
        inputs = [{"target": target, **_drivers(panel, index, horizon)} for index, target in enumerate(targets)]
        answers, _ = pipeline.predict_quantiles(inputs, horizon, LEVELS.tolist())
        scaled = torch.cat(answers).double().numpy()
    else:
        inner = pipeline.predict_quantiles(targets, horizon, LEVELS[1:-1].tolist())[0].double().numpy()
        middle = inner[..., [inner.shape[2] // 2]]
        tails = middle + _TAIL_REACH * (inner[..., [0, -1]] - middle)
        scaled = np.concatenate([tails[..., :1], inner, tails[..., 1:]], axis=2)
    return centres[:, None, None] + spreads[:, None, None] * scaled


def _drivers(panel: Panel, index: int, horizon: int) -> dict[str, dict[str, Floats]]:
    """The user's own drivers, and all events as one."""
    if panel.drivers is None:
        return {}
    length, start = panel.lengths[index], panel.drivers.starts[index]
    rows = panel.drivers.values[start : start + length + horizon]
    events = np.array([column.kind == "event" for column in panel.drivers.columns])
    columns = [*rows[:, ~events].T[:_MOST_DRIVERS], *([rows[:, events].sum(axis=1)] if events.any() else [])]
    return {
        "past_covariates": {str(number): column[:length] for number, column in enumerate(columns)},
        "future_covariates": {str(number): column[length:] for number, column in enumerate(columns)},
    }
