"""What `fit` derives: the time between two dates, and scores for text, many-valued categories and places."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, blocks, sample_rows
from foretell.lazy import importing
from foretell.table.encoding import Encoder, Feature, learn_number
from foretell.table.usable import is_prose
from foretell.tabular.labelled import LabelledTable
from foretell.tabular.models.base import PIECE, EncodedRows, TrainingSet, choose_link
from foretell.tabular.models.boosted import find_coordinates
from foretell.tabular.validation.folds import FoldPlanner

_MANY_LEVELS = 50
_COMMON_SHARE = 0.02
_MOST_WORDS = 100_000
_MOST_DATES = 6
_CLOCKS, _DAY = (pl.Time, pl.Duration), 1440
_NEAREST = (4, 20)
_LEAST_PLACES = 200
# Chinese and Japanese have no spaces, so each character counts as a word. So do currency signs, ! and ?, and emoji.
_WORD = r"[\w--[\p{Han}\p{Hiragana}\p{Thai}]]+|[\w\p{Sc}\p{So}!?]"


@dataclass(frozen=True)
class Gap:
    """The time from `start` to `column`."""

    column: str
    start: str
    unit: str  # "days" or "minutes"

    def values(self, frame: pl.DataFrame) -> Floats:
        if frame.get_column(self.column).dtype in _CLOCKS:
            return (_minutes(frame, self.column) - _minutes(frame, self.start))[:, None] % _DAY
        end, start = (frame.get_column(name).to_numpy().astype("datetime64[us]") for name in (self.column, self.start))
        return ((end - start) / np.timedelta64(1, "D" if self.unit == "days" else "m"))[:, None]


def _minutes(frame: pl.DataFrame, column: str) -> Floats:
    return Feature(column, "minutes").values(frame.get_column(column))


@dataclass(frozen=True)
class Scorer:
    """What a column alone says of the target: a ridge regression on its words, or on its value as a whole."""

    column: str
    terms: tuple[str | None, ...]
    rarities: Floats  # of words [terms + 1], the last for any other; empty if the terms are whole values
    weights: Floats  # [terms + 1, outputs]

    @cached_property
    def _lookup(self) -> Feature:
        return Feature(self.column, "category", self.terms)

    def values(self, frame: pl.DataFrame) -> Floats:
        series = frame.get_column(self.column)
        return self.matrix(series) @ self.weights if len(self.rarities) else self.weights[self.codes(series)]

    def codes(self, series: pl.Series) -> Integers:
        whole = series.cast(pl.Int64, strict=False) if series.dtype.is_float() else series
        codes = self._lookup.values(whole)
        return np.where(np.isnan(codes), len(self.terms), codes).astype(np.int64)

    def matrix(self, texts: pl.Series) -> Any:
        """TF-IDF [rows, terms + 1], with the square root of each word's count."""
        with importing:
            from scipy.sparse import csr_array

        words, counts = _words(texts)
        codes, owners = self.codes(words), np.repeat(np.arange(len(texts)), counts)
        lengths = np.sqrt(np.bincount(owners, self.rarities[codes] ** 2))
        cells = np.square(self.rarities[codes] / lengths[owners]), codes, np.append(0, np.cumsum(counts))
        matrix = csr_array(cells, shape=(len(texts), len(self.rarities)))
        matrix.sum_duplicates()
        np.sqrt(matrix.data, out=matrix.data)
        return matrix


def _words(texts: pl.Series) -> tuple[pl.Series, Integers]:
    """Each text's words, end to end, and how many it has."""
    lists = texts.fill_null("").str.to_lowercase().str.extract_all(_WORD)
    return lists.explode().drop_nulls(), lists.list.len().to_numpy().astype(np.int64)


@dataclass(frozen=True)
class Nearby:
    """The mean target at the nearest places: what a price owes to its street, which trees are slow to find."""

    column: str  # of latitude
    longitude: str
    places: Floats  # [places, 2]
    sums: Floats  # [places, outputs + 1], the last being of the rows' weights

    @cached_property
    def _tree(self) -> Any:
        with importing:
            from scipy.spatial import KDTree

        return KDTree(self.places)

    def values(self, frame: pl.DataFrame) -> Floats:
        columns = (Feature(name, "number").values(frame.get_column(name)) for name in (self.column, self.longitude))
        return self.at(np.column_stack(list(columns)))

    def at(self, points: Floats) -> Floats:
        """[points, outputs for each of _NEAREST]; 0, the mean, where a coordinate is blank."""
        means = np.empty((len(points), len(_NEAREST), self.sums.shape[1] - 1))
        for piece in blocks(len(points), PIECE):
            nearest = self.sums[self._tree.query(np.nan_to_num(points[piece]), _NEAREST[-1])[1]]
            totals = np.stack([nearest[:, :count].sum(axis=1) for count in _NEAREST], axis=1)
            means[piece] = totals[..., :-1] / totals[..., -1:]
        means[np.isnan(points).any(axis=1)] = 0
        return means.reshape(len(points), -1)


@dataclass(frozen=True)
class FitEncoder(Encoder):
    """Its last features are not a column's own values, but those that `derived` give, in order."""

    derived: tuple[Gap | Scorer | Nearby, ...] = ()

    def plain(self, frame: pl.DataFrame) -> Floats:
        if not self.derived:
            return super().plain(frame)
        added = np.hstack([each.values(frame) for each in self.derived])
        return np.hstack([Encoder(self.features[: -added.shape[1]]).plain(frame), added])

    def relocate(self, plain: Floats) -> None:
        """After coordinates in `plain` were changed, bring what is nearby into line. Those features are the last."""
        if self.derived and isinstance(nearby := self.derived[-1], Nearby):
            columns = [feature.column for feature in self.features]
            values = nearby.at(plain[:, [columns.index(nearby.column), columns.index(nearby.longitude)]])
            plain[:, -values.shape[1] :] = values


def training_set(labelled: LabelledTable, planner: FoldPlanner, train: Integers) -> TrainingSet:
    """Encode the rows `train`. Their own scores are cross-fitted, so that models trust them as much as new rows'."""
    whole = len(train) == len(labelled.target) and (np.diff(train) == 1).all()
    frame = labelled.frame if whole else labelled.frame[train]
    prose = [column.name for column in frame if is_prose(column)]
    own = Encoder.fit(frame).features
    scored = [each for each in own if len(each.levels) > _MANY_LEVELS]
    scored = [each for each in scored if each.column not in prose or len(each.levels) < len(frame) / 2]
    features = [_simplified(each, frame, each.column in prose) for each in own]
    rows = EncodedRows.encode(frame, FitEncoder(tuple(features)))
    watched, classes = planner.watched(train), len(labelled.classes)
    training = TrainingSet(rows, labelled.target[train], classes, watched, labelled.weights[train], planner.seed)

    goals = _goals(training)
    scored += _coded_numbers(frame, goals[:, -1])
    coordinates, weights = find_coordinates(training), training.relative_weights
    parts = planner.blocks(train) if prose or scored or len(coordinates) else train
    found: list[tuple[Gap | Scorer | Nearby, list[str], Floats]] = [
        (gap, [f"{gap.unit} since {gap.start}"], gap.values(frame)) for gap in _gaps(frame)
    ]
    for name in prose:
        scorer, scores = _score_words(frame.get_column(name), goals, weights, parts)
        found.append((scorer, ["words"], scores))
    # A level's few rows say more of it once the other columns' share in their targets is taken out.
    rest = left = unexplained(rows, goals) if scored or len(coordinates) else goals
    for feature in scored:
        scorer, scores = _score_levels(frame, feature, left, weights, parts)
        found.append((scorer, ["effect"], scores))
        left = left - scores
    if len(coordinates) and (near := _score_places(rows, coordinates, np.hstack([goals, rest]), weights, parts)):
        found.append((near[0], [f"{what} of {k} nearest" for k in _NEAREST for what in ("mean", "effect")], near[1]))
    if not found:
        return training
    labels = [f" for {label}" for label in labelled.classes] if classes > 2 else [""]
    for source, kinds, values in found:
        names = kinds if isinstance(source, Gap) else [kind + label for kind in kinds for label in labels]
        features += [learn_number(source.column, name, each) for name, each in zip(names, values.T, strict=True)]
    encoder = FitEncoder(tuple(features), tuple(source for source, _, _ in found))
    return replace(training, rows=EncodedRows(frame, encoder, np.hstack([rows.plain, *(each for *_, each in found)])))


def unexplained(rows: EncodedRows, goals: Floats) -> Floats:
    """What a quick ridge regression leaves of `goals` [rows, outputs]."""

    def terms(positions: Integers | slice) -> Floats:
        return rows.encoder.standardise(rows.plain[positions]).clip(-5, 5)

    few = sample_rows(len(rows), 20_000, 0)
    dense = terms(few)
    ridge = dense.T @ dense + max(1, dense.shape[1] ** 2 / len(few)) * np.eye(dense.shape[1])
    slopes = np.linalg.solve(ridge, dense.T @ (goals[few] - goals.mean(axis=0)))
    left = goals - np.vstack([terms(piece) @ slopes for piece in blocks(len(rows), 20_000)])
    return left - left.mean(axis=0)


def _simplified(feature: Feature, frame: pl.DataFrame, prose: bool) -> Feature:
    """Beside its score, a text keeps only its length, and a category indicators for only its common levels."""
    if prose:
        lengths = Feature(feature.column, "length").values(frame.get_column(feature.column))
        return learn_number(feature.column, "length", lengths)
    if frame.get_column(feature.column).dtype in _CLOCKS:
        return learn_number(feature.column, "minutes", _minutes(frame, feature.column))
    if len(feature.levels) > _MANY_LEVELS:
        return replace(feature, shares=tuple(share for share in feature.shares if share >= _COMMON_SHARE))
    return feature


def _goals(training: TrainingSet) -> Floats:
    """What scores predict, around 0: the target, in logarithms if it has a long tail; or each class, or one of two."""
    link, centre, spread = choose_link(training)
    goals = (training.outputs[:, int(training.classes == 2) :] - centre) / spread
    goals = np.log(goals + 0.1) if link == "exp" else goals
    return goals - goals.mean(axis=0)


def _gaps(frame: pl.DataFrame) -> list[Gap]:
    """Each belongs to the later of its two columns."""
    dates = [column.name for column in frame if column.dtype in (pl.Date, pl.Datetime)]
    gaps = []
    for start, end in combinations(dates[:_MOST_DATES], 2):
        days = Gap(end, start, "days").values(frame)
        days = days[~np.isnan(days)]
        if len(days) and days.min() < days.max():
            unit = "minutes" if np.abs(days).mean() < 0.5 else "days"
            gaps.append(Gap(end, start, unit) if days.mean() > 0 else Gap(start, end, unit))
    clocks = [each.name for each in frame if each.dtype in _CLOCKS and not (_minutes(frame, each.name) > _DAY).any()]
    for start, end in combinations(clocks[:_MOST_DATES], 2):
        # Around midnight the end is the smaller, so the way round is the one that takes less time.
        ways = Gap(end, start, "minutes"), Gap(start, end, "minutes")
        gaps.append(min(ways, key=lambda gap: np.nansum(gap.values(frame))))
    return gaps


def _coded_numbers(frame: pl.DataFrame, goal: Floats) -> list[Feature]:
    """Whole numbers that name things, as postcodes do: the target jumps from one to the next, far beyond chance."""
    few = sample_rows(len(frame), 200_000, 0)
    columns = [column for column in frame if column.dtype.is_integer() or _whole_with_blanks(column)]
    ranks = pl.Series(goal[few]).rank().to_numpy() if columns else goal
    found = []
    for column in columns:
        levels, codes, counts = np.unique(column.to_numpy()[few], return_inverse=True, return_counts=True)
        if _MANY_LEVELS < len(levels) <= len(few) / 2:
            means = np.bincount(codes, ranks) / counts
            noise = np.square(ranks - means[codes]).sum() / (len(few) - len(levels))
            jumps = np.square(np.diff(means)) / (1 / counts[1:] + 1 / counts[:-1])
            if np.median(jumps) > noise:  # By chance, the median is 0.45 of the noise.
                names = column.cast(pl.Int64, strict=False).unique().sort().cast(pl.String)
                found.append(Feature(column.name, "category", tuple(names)))
    return found


def _whole_with_blanks(column: pl.Series) -> bool:
    """pandas holds whole numbers as floats when one is blank."""
    return column.dtype.is_float() and column.has_nulls() and (column % 1 == 0).all()


def _score_words(texts: pl.Series, goals: Floats, weights: Floats, parts: Integers) -> tuple[Scorer, Floats]:
    with importing:
        from sklearn.linear_model import ridge_regression

    words, counts = _words(texts)
    uses = pl.DataFrame({"word": words, "text": np.repeat(np.arange(len(texts)), counts)})
    uses = uses.group_by("word").agg(count=pl.n_unique("text"))
    uses = uses.sort(["count", "word"], descending=[True, False]).head(_MOST_WORDS)
    rarities = 1 + np.log((1 + len(texts)) / (1 + np.append(uses["count"].to_numpy(), 1)))
    scorer = Scorer(texts.name, tuple(uses["word"]), rarities, np.zeros((0, 0)))
    matrix = scorer.matrix(texts)

    def solve(taught: Any, penalty: float) -> Floats:
        slopes = ridge_regression(
            matrix[taught], goals[taught], penalty, sample_weight=weights[taught], solver="sparse_cg", tol=3e-3
        )
        return slopes.reshape(goals.shape[1], -1).T

    def agreement(penalty: float) -> float:
        """Free of scale, since the models rescale the scores."""
        tested = parts % 3 == 0 if len(parts) < 5000 else parts == 0
        scores = matrix[tested] @ solve(~tested, penalty)
        return float(np.vdot(scores, goals[tested]) / (np.linalg.norm(scores) or 1))

    scores, splits = np.zeros_like(goals), (parts % 3).any() and (parts == 0).any()
    penalty = max((0.7, 2.5, 10.0), key=agreement) if splits else 1.0
    for part in np.unique(parts) if splits else ():
        scores[parts == part] = matrix[parts == part] @ solve(parts != part, penalty)
    return replace(scorer, weights=solve(parts >= 0, penalty)), scores


def _score_levels(
    frame: pl.DataFrame, feature: Feature, goals: Floats, weights: Floats, parts: Integers
) -> tuple[Scorer, Floats]:
    """Each level's mean, shrunk by the ratio of the variance within levels to that between them."""
    scorer = Scorer(feature.column, feature.levels, np.zeros(0), np.zeros((0, 0)))
    codes, slots = scorer.codes(frame.get_column(feature.column)), len(feature.levels) + 1

    def means(weights: Floats, shrinkage: float) -> Floats:
        sums = np.column_stack([np.bincount(codes, weights * goal, slots) for goal in goals.T])
        return sums / (np.bincount(codes, weights, slots)[:, None] + shrinkage)

    within = np.square(goals - means(np.ones(len(codes)), 1e-9)[codes]).sum() / max(len(codes) - slots + 1, 1)
    between = np.square(goals).sum() / len(codes) - within
    shrinkage = float(np.clip(within / between, 0.05, 100)) if between > 0 else 100.0
    scores = np.zeros_like(goals)
    for part in np.unique(parts):
        scores[parts == part] = means(weights * (parts != part), shrinkage)[codes[parts == part]]
    return replace(scorer, weights=means(weights, shrinkage)), scores


def _score_places(
    rows: EncodedRows, coordinates: Integers, goals: Floats, weights: Floats, parts: Integers
) -> tuple[Nearby, Floats] | None:
    points, names = rows.plain[:, coordinates], [rows.encoder.features[index].column for index in coordinates]
    known = ~np.isnan(points).any(axis=1)
    places, codes = np.unique(points[known] @ [1, 1j], return_inverse=True)

    def learn(weights: Floats) -> Nearby:
        sums: Any = np.column_stack([np.bincount(codes, (weights * goal)[known]) for goal in (*goals.T, 1)])
        held = sums[:, -1] > 0
        return Nearby(names[0], names[1], np.column_stack([places.real, places.imag])[held], sums[held])

    if len(places) < _LEAST_PLACES or names[0] == names[1]:
        return None
    scores = np.zeros((len(points), goals.shape[1] * len(_NEAREST)))
    for part in np.unique(parts):
        if len((others := learn(weights * (parts != part))).places) >= _NEAREST[-1]:
            scores[parts == part] = others.at(points[parts == part])
    return learn(weights), scores
