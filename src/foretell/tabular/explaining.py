"""Which columns the model leans on, how its prediction moves with each, and why a row got its answer."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, blocks, sample_rows
from foretell.kernels.threads import map_in_threads
from foretell.table.encoding import Encoder
from foretell.tabular.ensemble import FittedPipeline, Stack
from foretell.tabular.features import FitEncoder, Scorer
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models.base import PIECE, EncodedRows, TrainingSet, contained
from foretell.tabular.validation.cross_validation import FoldResult, loss

_MOST_EFFECTS = 6
_MOST_GROUPS = 100
_BACKGROUND_ROWS = 32


@dataclass(frozen=True)
class FeatureEffects:
    importance: pl.DataFrame  # feature, importance
    effects: list[pl.DataFrame]  # of the leading columns: a feature's values, then the mean of each output at each


@dataclass(frozen=True)
class _HeldOutSample:
    """Held-out rows, with the stack of the fold that did not see them."""

    positions: Integers
    encoder: Encoder
    stack: Stack
    frame: pl.DataFrame


class Explainer:
    """Holds a few rows and the folds' models, so that the explanation costs nothing until it is asked for."""

    def __init__(
        self, labelled: LabelledTable, results: list[FoldResult], pipeline: FittedPipeline, seed: int, threads: int
    ) -> None:
        self._pipeline, self._seed, self._threads, self._columns = pipeline, seed, threads, labelled.frame.columns
        self._samples, room = [], int(np.clip(20_000 // labelled.frame.width, 300, 1500))
        kept = [result for result in results if all(trial.predictor for trial in result.trials.values())][:5]
        size, counts = min(room, max(sum(len(result.test) for result in kept) * 2, 500)) // len(kept), []
        for result in kept:
            test, stands_for = _draw(result.test, labelled, size, seed)
            stack = Stack([trial.predictor for trial in result.trials.values()], pipeline.stack.combiner)
            self._samples.append(_HeldOutSample(test, result.encoder, stack, labelled.frame[test]))
            counts.append(stands_for)
        tested = np.concatenate([sample.positions for sample in self._samples])
        self._target, self._weights = labelled.target[tested], labelled.weights[tested] * np.concatenate(counts)
        self._typical = labelled.frame[sample_rows(labelled.frame.height, 2000, seed)]
        self._untied = labelled.times is None and labelled.groups is None and not len(labelled.classes)
        # Mixed rows may be ones that cannot exist, such as a trip that ends before it starts.
        self._range = (0.0, 1.0) if len(labelled.classes) else (labelled.target.min(), labelled.target.max())

    def explain(self) -> FeatureEffects:
        with contained():
            importance = pl.DataFrame({"feature": self._columns, "importance": self._rises()})
            importance = importance.sort("importance", descending=True, maintain_order=True)
            rows = EncodedRows.encode(self._typical, self._pipeline.encoder)
            leading = [name for name, rise in importance.rows() if rise > 0 and name in rows.encoder.columns]
            effects = map_in_threads(lambda name: self._effect(rows, name), leading[:_MOST_EFFECTS], self._threads)
        return FeatureEffects(importance, [effect for effect in effects if effect is not None])

    def _rises(self) -> Floats:
        """How much the held-out RMSE or log loss rises when each column takes other rows' values.

        A wide table is shuffled in groups, of which those that matter most are halved again and again. The work then
        grows with the columns and not with their square. The columns of a group that is left share its rise.
        """
        random, pairs = np.random.default_rng(self._seed), []
        for sample in self._samples:
            # A few rows or groups, one window of time, or classes drawn evenly are not typical. All rows then donate.
            pool = sample.frame if self._untied and len(np.unique(sample.positions)) >= 100 else self._typical
            donors = pool[random.choice(len(pool), len(sample.frame))]
            own, other = (EncodedRows.encode(each, sample.encoder) for each in (sample.frame, donors))
            pairs.append((sample.stack, own, other))

        def error(group: Integers) -> float:
            names = {self._columns[index] for index in group}
            outputs = [_mixed(stack, rows, donors, _owned(rows.encoder, names)) for stack, rows, donors in pairs]
            error = loss(self._target, np.vstack(outputs).clip(*self._range), self._weights)
            return error if len(self._pipeline.classes) else error**0.5

        usual, rises = error(np.zeros(0, int)), np.zeros(len(self._columns))
        groups, waiting = np.array_split(np.arange(len(rises)), min(len(rises), _MOST_GROUPS)), []
        for _ in range(8):
            for group, value in zip(groups, map_in_threads(error, groups, self._threads), strict=True):
                rises[group] = (value - usual) / len(group)
            waiting += [group for group in groups if len(group) > 1]
            waiting.sort(key=lambda group: -rises[group].sum())
            groups, waiting = [half for group in waiting[:20] for half in np.array_split(group, 2)], waiting[20:]
        return rises

    def _effect(self, rows: EncodedRows, column: str) -> pl.DataFrame | None:
        for scorer in self._pipeline.encoder.derived:
            if isinstance(scorer, Scorer) and scorer.column == column and len(scorer.rarities):
                return self._telling_words(rows, scorer)
        owned = _owned(rows.encoder, {column})
        if rows.frame.get_column(column).dtype not in (pl.Date, pl.Datetime, pl.Time, pl.Duration):
            return self._dependence(rows, owned)
        # Of a date's trend, cycles and gaps, the one that moves the prediction most.
        each = [self._dependence(rows, np.arange(len(owned)) == index) for index in np.flatnonzero(owned)]
        known = [effect for effect in each if effect is not None]
        return max(known, key=lambda effect: effect[:, 1:].to_numpy().std(axis=0).max(), default=None)

    def _dependence(self, rows: EncodedRows, taken: Flags) -> pl.DataFrame | None:
        """Partial dependence: the mean prediction when every row is given each of a feature's values in turn."""
        feature, values = rows.encoder.features[taken.argmax()], rows.plain[:, taken.argmax()]
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            return None
        if not feature.levels:
            known = known[np.argsort(values[known])][(np.linspace(0.02, 0.98, 20) * len(known)).astype(int)]
        donors = known[np.unique(values[known], return_index=True)[1]][: 12 if feature.part == "category" else None]
        if feature.levels:
            grid = pl.Series([feature.levels[int(code)] for code in values[donors]], dtype=pl.String)
        else:
            own = feature.part in ("number", "days")
            grid = rows.frame.get_column(feature.column).gather(donors) if own else pl.Series(values[donors])
        base = sample_rows(len(rows), 100, self._seed)
        outputs = _mixed(self._pipeline.stack, rows[np.tile(base, len(donors))], rows[donors.repeat(len(base))], taken)
        means = outputs.clip(*self._range).reshape(len(donors), len(base), -1).mean(axis=1)
        return _effect_table(grid.alias(feature.column if feature.part == "days" else feature.name), means)

    def _telling_words(self, rows: EncodedRows, scorer: Scorer) -> pl.DataFrame:
        """The mean prediction for the texts that hold each of the words that most surely go with a high or low one."""
        outputs = self._pipeline.stack.predict(rows).clip(*self._range)
        holds = (scorer.matrix(rows.frame.get_column(scorer.column))[:, :-1] > 0).astype(float)
        counts = np.maximum(holds.sum(axis=0), 1)[:, None]
        means = holds.T @ outputs / counts
        sureness = (means - outputs.mean(axis=0)) * (holds.sum(axis=0)[:, None] ** 0.5)
        order = np.argsort(-(sureness.max(axis=1) if outputs.shape[1] > 2 else sureness[:, -1]), kind="stable")
        shown = order[:12] if outputs.shape[1] > 2 or len(order) <= 12 else np.append(order[:6], order[-6:])
        shown = shown[np.argsort(-means[shown, -1], kind="stable")]
        return _effect_table(pl.Series(f"{scorer.column} (words)", [scorer.terms[i] for i in shown]), means[shown])


def _draw(rows: Integers, labelled: LabelledTable, size: int, seed: int) -> tuple[Integers, Floats]:
    """About `size` of `rows`, and how many each stands for. A rare class bears most of the loss, so all get as many."""
    rows = np.random.default_rng(seed).permutation(rows)
    labels = labelled.target[rows] * (len(labelled.classes) > 0)
    _, counts = np.unique(labels, return_counts=True)
    each = max(size // len(counts), 1)
    drawn = [np.resize(rows[labels == label], each) for label in np.unique(labels)]
    return np.concatenate(drawn), (counts / each).repeat(each)


def _effect_table(grid: pl.Series, means: Floats) -> pl.DataFrame:
    return pl.DataFrame([grid, *(pl.Series(f"{grid.name} {index}", mean) for index, mean in enumerate(means.T))])


def _owned(encoder: Encoder, columns: set[str]) -> Flags:
    return np.array([feature.column in columns for feature in encoder.features])


def _mixed(stack: Stack, rows: EncodedRows, donors: EncodedRows, taken: Flags) -> Floats:
    """The outputs for `rows` with the donors' values where `taken`, which is [features] or [rows, features]."""
    frame, taken = pl.DataFrame(), np.broadcast_to(taken, rows.plain.shape)
    if stack.takes_frames:
        both = pl.concat([each.frame[rows.encoder.columns] for each in (rows, donors)], how="vertical_relaxed")
        swapped = (taken[:, _owned(rows.encoder, {name})].any(axis=1) for name in both.columns)
        picks = (np.arange(len(rows)) + len(rows) * each for each in swapped)
        frame = pl.DataFrame([column.gather(each) for column, each in zip(both, picks, strict=True)])
    plain = np.where(taken, donors.plain, rows.plain)
    if isinstance(rows.encoder, FitEncoder):
        rows.encoder.relocate(plain)
    return stack.predict(EncodedRows(frame, rows.encoder, plain))


def choose_background(training: TrainingSet) -> pl.DataFrame:
    """A few rows to stand for all. Each in turn is the one that brings their means closest to the table's."""
    training = training.sample(1000)
    outputs = training.outputs / (np.abs(training.outputs).max() or 1)
    points = np.hstack([training.rows.dense().clip(-4, 4), outputs / np.maximum(outputs.std(axis=0), 1e-9)])
    points -= np.average(points, axis=0, weights=training.weights)
    chosen, total = [], np.zeros(points.shape[1])
    sizes = np.square(points).sum(axis=1)
    for _ in range(min(_BACKGROUND_ROWS, len(points))):
        chosen.append(int(np.argmin(sizes + 2 * points @ total)))
        total, sizes[chosen[-1]] = total + points[chosen[-1]], np.inf
    return training.rows.frame[chosen][training.rows.encoder.columns]


def contributions(pipeline: FittedPipeline, rows: EncodedRows, outputs: Integers, threads: int) -> Floats:
    """Shapley values [rows, 1 + columns], after the baseline, for one of each row's `outputs`; in log-odds for classes.

    Each background row is turned into the row a column at a time, in an order of its own, and a column earns the mean
    of its steps. The steps of every such path add up to the prediction exactly.
    """
    columns = {name: index for index, name in enumerate(rows.encoder.columns)}
    owners = np.array([columns[feature.column] for feature in rows.encoder.features])
    background, steps = EncodedRows.encode(pipeline.background, rows.encoder), len(columns) + 1
    # Each order is followed by its reverse, which shares the interaction of any two columns evenly.
    random = np.random.default_rng(0)
    orders = [random.permutation(len(columns)) for _ in range(len(background))]
    turns = np.array([each for order in orders for each in (order, order.max() - order)][: len(background)])
    row_of, path_of = np.divmod(np.arange(len(rows) * len(background)), len(background))

    def walk(piece: slice) -> Floats:
        own, turn = row_of[piece].repeat(steps), turns[path_of[piece]]
        taken = (turn[:, None, owners] >= np.arange(steps)[:, None]).reshape(len(own), -1)
        values = _mixed(pipeline.stack, rows[own], background[path_of[piece].repeat(steps)], taken)
        values = values[np.arange(len(own)), outputs[own]].reshape(-1, steps)
        if len(pipeline.classes):
            values = np.log(values.clip(1e-16) / (1 - values).clip(1e-16))
        return np.column_stack([values[:, 0], np.take_along_axis(np.diff(values), turn, axis=1)])

    with contained():
        paths = np.vstack(map_in_threads(walk, blocks(len(row_of), max(PIECE // steps, 1)), threads))
    return paths.reshape(len(rows), len(background), steps).mean(axis=1)
