"""What sets each cluster apart, in words and in the columns' own units, and the report of `cluster`."""

from functools import partial

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, sample_rows
from foretell.explore.cluster.model import NOISE, Clustering, logarithms
from foretell.explore.maps import MAP_ROWS, flatten, grouped_scatter
from foretell.explore.space import Space, in_words
from foretell.report.blocks import Block, Chart, Figure, Grid, Section, Summary
from foretell.report.charts import BLUE, ORANGE, chart, heatmap, line, scatter
from foretell.table.encoding import Feature, learn_number
from foretell.table.names import unique_names
from foretell.words import counted, number, percent

_NAMES = {"kmeans": "k-means", "dbscan": "DBSCAN", "hdbscan": "HDBSCAN", "peaks": "density peaks"}
_MOST_COLOURED = 50
_MOST_TRAITS = 3
_LEAST_SHIFT = 0.3  # standard deviations


def summary(model: Clustering, name: str, added: pl.DataFrame, profiles: pl.DataFrame) -> Summary:
    rows, title, k = counted(added.height, "row"), f"Clusters in {name}", model.anchors.count
    if model.is_one_group:
        return Summary(title, f"No clusters: the {rows} form one group.", [Figure("Rows", f"{added.height:,}")])
    noise = int((added["cluster"] == NOISE).sum())
    figures = [Figure("Clusters", f"{k:,}", f"by {_NAMES[model.method]}")]
    if model.silhouette is not None:
        figures.append(_separation(model.silhouette, model.anchors.are_centres))
    if noise or not model.anchors.are_centres:
        figures.append(Figure("Noise", counted(noise, "row"), f"{percent(noise / added.height)}, in no cluster"))
    verdict = f"The {rows} form {counted(k, 'cluster')}." if k else f"No clusters: all {rows} are noise."
    return Summary(title, verdict, figures, [Grid(profiles[:, :4], percent=["share"], limit=15)])


def _separation(silhouette: float, are_round: bool) -> Figure:
    value = f"{silhouette:.2f}"
    if silhouette >= 0.5:
        return Figure("Silhouette", value, "well apart", "good")
    if not are_round:
        return Figure("Silhouette", value, "low for any cluster that is not round")
    if silhouette >= 0.25:
        return Figure("Silhouette", value, "close together")
    return Figure("Silhouette", value, "overlapping", "caution")


def sections(
    model: Clustering, frame: pl.DataFrame, added: pl.DataFrame, profiles: pl.DataFrame, shifts: Floats
) -> list[Section]:
    values = profiles.select(pl.nth(0, *range(4, min(profiles.width, 24))))
    blocks: list[Block] = [Grid(profiles[:, :4], percent=["share"])]
    if model.anchors.count > 1:
        blocks.append(_differences(model, shifts))
    blocks.append(
        Grid(
            values,
            "Typical values",
            "Means, in each column's own units; for a category, its most common values and their shares.",
        )
    )
    found = [Section("Map", [_map(model, frame, added)], "Each point is a row."), Section("Profiles", blocks)]
    if model.silhouettes:
        found.append(Section("How many clusters", [_silhouette_curve(model)]))
    if model.reaches is not None and model.eps is not None:
        found.append(Section("The choice of eps", [_eps_curve(model.reaches, model.eps)]))
    return found


def _map(model: Clustering, frame: pl.DataFrame, added: pl.DataFrame) -> Chart:
    rows = sample_rows(added.height, MAP_ROWS, 0)
    space = model.space if model.used is None else model.space.only(model.used)
    plane = flatten(space, logarithms(frame, model.logged), rows)
    x_title, y_title = (
        f"log10 of {title}" if title in model.logged else title for title in (plane.x_title, plane.y_title)
    )
    names = [f"Cluster {number}" for number in range(min(model.anchors.count, _MOST_COLOURED))]
    rest = "Noise" if model.anchors.count <= _MOST_COLOURED else "Noise and small clusters"
    traces = grouped_scatter(plane.x, plane.y, added["cluster"].to_numpy()[rows], names, rest)
    return chart(*traces, caption=plane.caption, x_title=x_title, y_title=y_title, height=520)


def _differences(model: Clustering, shifts: Floats) -> Chart:
    shifts = shifts[: min(model.anchors.count, 20)]
    distinct = np.sort(np.unique(shifts, axis=1, return_index=True)[1])
    strongest = np.sort(distinct[np.argsort(-np.abs(shifts[:, distinct]).max(axis=0), kind="stable")[:14]])
    names = [model.space.features[index].name for index in strongest]
    return chart(
        heatmap(shifts[:, strongest].T, [f"Cluster {number}" for number in range(len(shifts))], names, diverging=True),
        title="What sets them apart",
        caption="How far each cluster's mean is from that of all rows, in standard deviations. Blue is higher.",
        height=max(200, 70 + 28 * len(names)),
    )


def _silhouette_curve(model: Clustering) -> Chart:
    curve = model.silhouettes
    traces = [line(list(curve), list(curve.values()), color=BLUE)]
    if model.anchors.count in curve:
        traces.append(scatter([model.anchors.count], [curve[model.anchors.count]], color=ORANGE, size=12))
    caption = "The higher, the better k-means separates the rows with that many clusters."
    if model.is_one_group:
        caption += " No k gave clusters with a gap between them: any single group can be cut into parts."
    return chart(*traces, caption=caption, x_title="k", y_title="Silhouette", xaxis={"dtick": 1 + len(curve) // 25})


def _eps_curve(reaches: np.ndarray, eps: float) -> Chart:
    return chart(
        line(np.linspace(0, 1, len(reaches)), reaches, "Distance to enough neighbours", color=BLUE),
        line([0, 1], [eps, eps], f"eps = {number(eps)}", color=ORANGE, dash="dash"),
        caption="Rows below the line are in dense places. A good eps lies where the curve turns sharply upwards.",
        x_title="Rows, from the densest",
        y_title="Distance",
        xaxis={"tickformat": ".0%"},
    )


def centres(space: Space, frame: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    plain, features = space.encoder.plain(frame), space.encoder.features
    values = [
        part
        for feature, column in zip(features, plain.T, strict=True)
        for part in ([column == code for code in range(len(feature.shares))] if feature.levels else [column])
    ]
    name, *names = unique_names(["cluster", *(feature.name for feature in space.features)])
    rows = pl.DataFrame([labels, *(pl.Series(*pair, nan_to_null=True) for pair in zip(names, values, strict=True))])
    return rows.filter(labels != NOISE).group_by(name).mean().sort(name)


def profile(model: Clustering, frame: pl.DataFrame, labels: Integers, with_shares: bool) -> tuple[pl.DataFrame, Floats]:
    """A row per cluster, noise last; and [those rows, features], their means in standard deviations of the whole."""
    space, last = model.space, labels.max() + 1
    numbers, groups, sizes = np.unique(np.where(labels == NOISE, last, labels), return_inverse=True, return_counts=True)
    typical, shifts = [], []
    traits: list[list[tuple[float, str]]] = [[] for _ in numbers]
    for feature in space.encoder.features:
        values = feature.values(frame[feature.column])
        feature = learn_number(feature.column, feature.part, values) if feature.column in model.logged else feature
        describe = partial(_category, with_shares=with_shares) if feature.levels else _number
        column, shift, phrases = describe(feature, values, groups, sizes)
        typical.append(column)
        shifts.append(shift)
        for found, phrase in zip(traits, phrases, strict=True):
            found.append(phrase)
    descriptions = [_description(found) if len(numbers) > 1 else "all the rows" for found in traits]
    if numbers[-1] == last:
        descriptions[-1] = "noise: rows in no cluster"
    columns = [np.where(numbers == last, NOISE, numbers), sizes, sizes / len(labels), descriptions, *typical]
    names = unique_names(["cluster", "rows", "share", "description", *space.encoder.columns])
    return pl.DataFrame(dict(zip(names, columns, strict=True))), np.hstack(shifts)


def _description(traits: list[tuple[float, str]]) -> str:
    # Columns that say the same, such as several that are "no internet service", shift alike and are named once.
    strongest = sorted(dict(reversed(traits)).items(), reverse=True)[:_MOST_TRAITS]
    return "; ".join(words for shift, words in strongest if shift >= _LEAST_SHIFT) or "near the average in every column"


def _number(
    feature: Feature, values: Floats, groups: Integers, sizes: Integers
) -> tuple[pl.Series, Floats, list[tuple[float, str]]]:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means = np.bincount(groups[known], values[known], len(sizes)) / np.bincount(groups[known], minlength=len(sizes))
    shifts = np.nan_to_num((means - feature.centre) / feature.spread)
    low, high = ("early", "late") if feature.part == "days" else ("low", "high")
    overall = in_words(feature.centre, feature.part, feature.spread)
    yes_or_no, phrases = np.isin(values[known], (0, 1)).all(), []
    for mean, shift in zip(np.nan_to_num(means), shifts, strict=True):
        own = in_words(mean, feature.part, feature.spread)
        words = f"{high if shift > 0 else low} {feature.column} ({own}, against {overall} overall)"
        if yes_or_no:
            words = f"{feature.column} in {percent(mean)} of rows (against {percent(feature.centre)} overall)"
        phrases.append((abs(shift), words))
    column = pl.Series(means, nan_to_null=True)
    if feature.part == "days":
        column = pl.from_epoch((column * 86_400).round().cast(pl.Int64), time_unit="s")
    return column, shifts[:, None], phrases


def _category(
    feature: Feature, codes: Floats, groups: Integers, sizes: Integers, with_shares: bool
) -> tuple[pl.Series, Floats, list[tuple[float, str]]]:
    overall = np.array(feature.shares)
    shares = np.column_stack([np.bincount(groups, codes == code) for code in range(len(overall))]) / sizes[:, None]
    shifts = (shares - overall) / np.sqrt(np.maximum(overall * (1 - overall), 1e-12))
    phrases = []
    for own, shift in zip(shares, shifts, strict=True):
        # The level with the most extra rows; a rare one can shift further while describing few.
        code = int(np.argmax(own - overall))
        level = "blank" if feature.levels[code] is None else feature.levels[code]
        amounts = f"{percent(own[code])}, against {percent(overall[code])} overall"
        phrases.append((shift[code], f"{feature.column} is {'' if own[code] > 0.9 else 'often '}{level} ({amounts})"))
    commonest = [_commonest(feature, own, size, with_shares) for own, size in zip(shares, sizes, strict=True)]
    return pl.Series(commonest, dtype=pl.String), shifts, phrases


def _commonest(feature: Feature, shares: Floats, rows: int, with_shares: bool) -> str | None:
    """The most common level, beside any that are not clearly behind it."""
    top = shares.max()
    behind = (top - shares > 2 * np.sqrt((top + shares) / rows) + 0.02) | (shares < top / 2)
    tied = [code for code in np.argsort(-shares, kind="stable") if not behind[code]]
    if len(tied) == 1 and not with_shares:
        return feature.levels[tied[0]]
    named = [f"{feature.levels[code] or 'blank'} ({percent(shares[code])})" for code in tied[:3]]
    return ", ".join(named) + ", ..." * (len(tied) > 3)
