"""Notes from `cluster`, `anomalies`, `embed`, `topics` and `inspect`, in that order."""

from collections.abc import Mapping, Sequence

from foretell.errors import option, subject
from foretell.notes import note, warning
from foretell.words import counted, listed, listing, number, quoted

_EVIDENCE = {
    "density": "The dense regions give the same clusters.",
    "necks": "The clusters touch, but only by narrow necks.",
    "valleys": "The rows thin out between neighbouring clusters.",
    "overlap": "The clusters overlap: they are tighter than chance would make them, but no gap separates them all.",
}


@note
def columns_explored(columns: list[str]) -> str:
    return f"Used {counted(len(columns), 'column')}: {listing(columns)}."


@note
def column_hardly_repeats(column: str) -> str:
    return f"Column {column!r} was not used: its values hardly repeat."


@note
def blanks_estimated(count: int, columns: list[str]) -> str:
    return f"Estimated {counted(count, 'blank')} in {listing(columns)} from the rest of the row."


@warning
def wild_rows_set_aside(count: int, columns: list[str], row: int) -> str:
    return (
        f"Did not learn from {counted(count, 'row')} with a value far beyond the others in {listing(columns)}, "
        f"such as data row {row:,}."
    )


@note
def kmeans_chosen(k: int, best_up_to: int | None, sample: int | None, evidence: str | None) -> str:
    sampled = f", on a sample of {sample:,} rows" if sample else ""
    best = f", the best silhouette from k = 2 to {best_up_to}{sampled}" if best_up_to else ""
    return f"Chose k-means with k = {k}{best}." + (f" {_EVIDENCE[evidence]}" if evidence else "")


@note
def peaks_chosen() -> str:
    return "Clusters follow the dense regions, which fit these rows better than round groups about centres (k-means)."


@note
def measurements_separate() -> str:
    return "The measurements alone separate the rows; categories, and columns of mostly one value, only describe them."


@note
def segments_chosen(k: int) -> str:
    return f"Chose k-means with k = {k} on numbers and categories alike, which go together more than chance would have."


@note
def compared_by_ratios(columns: list[str]) -> str:
    return f"Compared rows by the logarithm of {listing(columns)}, since a few values are far larger than the rest."


@note
def eps_chosen(eps: float, neighbours: int) -> str:
    return f"Chose eps = {eps:.3g}, just past the knee of the distances needed to reach {neighbours} rows."


@note
def min_size_chosen(rows: int) -> str:
    return f"A cluster needs {rows:,} rows or more; {option('min_size')} changes that."


@note
def clustered_sample(method: str, rows: int) -> str:
    return f"{method} ran on a sample of {rows:,} rows; each other row joined the nearest cluster within reach."


@note
def no_clusters() -> str:
    return (
        "No clusters: the rows form one group, so all are in cluster 0. "
        f"To cut it into parts anyway, give {option('k')}."
    )


@warning
def all_rows_noise() -> str:
    return f"No clusters: every row is noise. A larger {subject('eps')} or a smaller {subject('min_size')} finds more."


@note
def could_judge_in_time(column: str) -> str:
    return f"To judge each value against its trend and seasons instead, give {option('time', column)}."


@note
def threshold_chosen(threshold: float) -> str:
    return f"Flagged scores above {number(threshold)}, where ordinary ones end; {option('share')} sets it instead."


@note
def nothing_flagged(threshold: float) -> str:
    return (
        f"No score is above {number(threshold)}, where ordinary ones end. "
        f"{option('share', 0.05)} flags the oddest 5% anyway."
    )


@warning
def rows_unscored(count: int) -> str:
    return f"No score for {counted(count, 'row')} without a time, a value or enough history."


@warning
def new_series_unscored(count: int, example: str) -> str:
    return f"No score for {count:,} new series, such as {example}."


@warning
def shared_times_averaged(count: int) -> str:
    return f"{counted(count, 'row')} shared a time with an earlier one; what is usual was learned from their mean."


@note
def history_judged_again(count: int, replaced: int) -> str:
    instead = f", in place of {replaced:,} at the same times" if replaced else ""
    return f"Added {counted(count, 'row')} to the history{instead}, and judged all of it again."


@note
def mapped_sample(rows: int) -> str:
    return f"UMAP ran on a sample of {rows:,} rows; each other row lies among its nearest of those."


@note
def text_column_inferred(column: str) -> str:
    return f"Took the texts from column {column!r}."


@note
def language_inferred(languages: list[str]) -> str:
    return f"Took the language to be {listed(languages)}; {option('language')} changes that."


@note
def topic_count_chosen(k: int) -> str:
    return f"Chose {counted(k, 'topic')}, which separates the texts best; {option('k')} changes that."


@warning
def fewer_topics(found: int, asked: int) -> str:
    return f"The texts support only {counted(found, 'topic')}, not the {asked} asked for."


@note
def topics_from_sample(texts: int) -> str:
    return f"Topics were learned from a sample of {texts:,} texts."


@note
def texts_without_topic(count: int) -> str:
    return f"No topic was given to {counted(count, 'text')}: blank, or without a known word."


@note
def table_read(name: str, details: Mapping[str, str], rows: int, columns: int) -> str:
    others = ", ".join(f"{key} {value}" for key, value in details.items() if key != "format")
    form = (f" as {details['format']}" if details else "") + (f" ({others})" if others else "")
    return f"Read {name}{form}: {counted(rows, 'row')} and {counted(columns, 'column')}."


@note
def times_found(
    columns: Sequence[str], rhythm: str | None, first: str, last: str, count: int, by: Sequence[str]
) -> str:
    keys = f" told apart by {listing(by)}" if by else ""
    return (
        f"The times in {listing(columns) if columns else 'the header'} are {rhythm or 'not evenly spaced'}, "
        f"from {first} to {last}, for {counted(count, 'series')}{keys}."
    )


@warning
def gaps_not_sought(problem: str) -> str:
    return f"Gaps were not looked for. {problem}"


@warning
def gaps_found(count: int, absent: int, after: str, before: str) -> str:
    return (
        f"The times have {counted(count, 'gap')}, with {counted(absent, 'time')} absent in all. "
        f"The longest is between {after} and {before}."
    )


@warning
def blanks_found(column: str, count: int, longest: int, start: str, end: str) -> str:
    when = f"at {start}" if longest == 1 else f"from {start} to {end} ({longest:,} rows)"
    stretch = "" if count == longest else "; the first is" if longest == 1 else "; the longest stretch is"
    return f"Column {column!r} has {counted(count, 'empty cell')}{stretch} {when}."


@warning
def duplicate_rows_found(count: int, first: str) -> str:
    return f"Found {counted(count, 'exact duplicate')} of an earlier row; the first is {first}."


@warning
def duplicate_times_found(count: int, first: str) -> str:
    return (
        f"Found {counted(count, 'duplicate time')} with other values than before; the first is {first}. "
        f"A forecast needs {option('aggregate')} or {option('by')} for these."
    )


@warning
def column_unreadable(column: str, problem: str) -> str:
    return problem


@warning
def suspect_value_found(column: str, value: str, count: int, first: str, reason: str) -> str:
    return (
        f"Column {column!r} holds the suspect value {quoted(value)} in {counted(count, 'row')}, "
        f"first in {first}: it {reason}."
    )


@warning
def more_suspect_columns(count: int) -> str:
    return f"There are suspect values in {counted(count, 'more column')}."


@note
def strongest_correlations(pairs: Sequence[tuple[str, str, float]]) -> str:
    between = "; ".join(f"{first!r} and {second!r} ({value:.2f})" for first, second, value in pairs)
    return f"The strongest {'correlation is' if len(pairs) == 1 else 'correlations are'} between {between}."


@note
def correlations_limited(columns: int) -> str:
    return f"Correlations were taken among the first {columns} columns of numbers."
