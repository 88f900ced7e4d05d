"""Clusters, anomalies and topics beside scikit-learn; labelled time series; and a million rows."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl
from harness import Comparison, main, shared_data, timed

import foretell as ft

MILLION = """
import resource, sys, time
import numpy as np, polars as pl, foretell as ft
random, rows, width = np.random.default_rng(0), int(sys.argv[2]), int(sys.argv[3])
frame = pl.DataFrame(random.normal(0, 4, (8, width))[random.integers(8, size=rows)] + random.normal(size=(rows, width)))
began = time.perf_counter()
getattr(ft, sys.argv[1])(frame).table
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def labelled_sets(job: str, quick: bool) -> list[pl.DataFrame]:
    frames = [pl.read_parquet(path) for path in sorted(shared_data(job).glob("*.parquet"))]
    return [frame for frame in frames if frame.height < 2_000] if quick else frames


def kmeans_sweep(frame: pl.DataFrame) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import scale

    rows = scale(frame.to_numpy())
    answers = [KMeans(k, n_init=3, random_state=0).fit_predict(rows) for k in range(2, 21)]
    return max(answers, key=lambda labels: silhouette_score(rows, labels))


def clusters(quick: bool) -> Comparison:
    from sklearn.metrics import adjusted_rand_score

    frames = labelled_sets("clusters", quick)
    ft.cluster(frames[0].drop("label"))
    ours, found = timed(lambda: [ft.cluster(frame.drop("label")).table["cluster"].to_numpy() for frame in frames])
    theirs, swept = timed(lambda: [kmeans_sweep(frame.drop("label")) for frame in frames])

    def score(answers: list[np.ndarray]) -> float:
        pairs = zip((frame["label"].to_numpy() for frame in frames), answers, strict=True)
        return np.mean([adjusted_rand_score(labels[labels > 0], answer[labels > 0]) for labels, answer in pairs])

    peer = "k-means, k = 2 to 20 by silhouette"
    return Comparison(f"cluster, {len(frames)} sets", ours, peer, theirs, "mean ARI", score(found), score(swept))


def anomalies(quick: bool) -> Iterator[Comparison]:
    from sklearn.ensemble import IsolationForest
    from sklearn.metrics import f1_score, roc_auc_score

    frames = labelled_sets("anomalies", quick)
    tables = [frame.drop("label") for frame in frames]
    ft.anomalies(tables[0])
    ours, found = timed(lambda: [ft.anomalies(table).table for table in tables])
    theirs, isolated = timed(
        lambda: [-IsolationForest(random_state=0).fit(each).decision_function(each) for each in tables]
    )

    def mean(measure: Callable, answers: Iterable) -> float:
        return np.mean([measure(frame["label"], answer) for frame, answer in zip(frames, answers, strict=True)])

    case = f"anomalies, {len(frames)} sets"
    areas = mean(roc_auc_score, (table["anomaly_score"] for table in found)), mean(roc_auc_score, isolated)
    yield Comparison(case, ours, "isolation forest", theirs, "mean AUROC", *areas)
    flags = mean(f1_score, (table["is_anomaly"] for table in found)), mean(f1_score, (each > 0 for each in isolated))
    yield Comparison(case, ours, "isolation forest", theirs, "mean F1 of the flags", *flags)


def topics(quick: bool) -> Comparison:
    from sklearn.decomposition import LatentDirichletAllocation
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.metrics import normalized_mutual_info_score

    frame = pl.read_parquet(shared_data("topics", "newsgroups.parquet")).gather_every(10 if quick else 1)

    def lda() -> np.ndarray:
        counts = CountVectorizer(stop_words="english", min_df=5, max_df=0.5, max_features=20_000)
        return (
            LatentDirichletAllocation(20, random_state=0).fit_transform(counts.fit_transform(frame["text"])).argmax(1)
        )

    ours, found = timed(lambda: ft.topics(frame.select("text"), k=20).table["topic"].fill_null(-1))
    theirs, allocated = timed(lda)
    scores = (normalized_mutual_info_score(frame["label"], answer) for answer in (found, allocated))
    return Comparison(f"topics, {frame.height:,} posts", ours, "scikit-learn's LDA", theirs, "NMI", *scores)


def series() -> Iterator[Comparison]:
    """A window is hit if any point in it is flagged. A false alarm is a day with a flag outside every window."""
    time = pl.col("timestamp")
    for name, windows in json.loads(shared_data("series", "anomaly_windows.json").read_text()).items():
        path = shared_data("series", name)
        seconds, result = timed(lambda path=path: ft.anomalies(path, time="timestamp", target="value"))
        flagged = result.table.filter("is_anomaly")
        inside = [time.is_between(*pl.Series(window).str.to_datetime()) for window in windows]
        hits = sum(not flagged.filter(each).is_empty() for each in inside)
        stray = flagged.filter(~pl.any_horizontal(inside))
        alarms = f"{stray['timestamp'].dt.date().n_unique()} false alarms ({stray.height} points)"
        yield Comparison(path.stem, seconds, measure=f"{hits} of {len(windows)} windows hit, {alarms}")


def large(quick: bool) -> Iterator[Comparison]:
    rows = 50_000 if quick else 1_000_000
    wide = ("cluster", 2_000, 200 if quick else 5_000)
    for job, height, width in (*((job, rows, 10) for job in ("cluster", "anomalies", "embed")), wide):
        command = [sys.executable, "-c", MILLION, job, str(height), str(width)]
        printed = subprocess.run(command, check=True, capture_output=True)
        seconds, gigabytes = map(float, printed.stdout.split())
        yield Comparison(f"{job}, {height:,} rows by {width:,}", seconds, measure="peak GB", score=gigabytes)


def compare(quick: bool) -> Iterator[Comparison]:
    yield from large(quick)
    yield clusters(quick)
    yield from anomalies(quick)
    yield topics(quick)
    yield from series()


if __name__ == "__main__":
    main(compare)
