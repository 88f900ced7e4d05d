import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score, homogeneity_score, normalized_mutual_info_score, silhouette_score

import foretell as ft
from foretell.explore import centres
from foretell.explore.cluster import density
from foretell.explore.neighbours import nearest


def cluster(rows, *arguments, **settings):
    return ft.cluster(pl.DataFrame(rows), *arguments, threads=1, **settings)


def sizes(result):
    return dict(result.table["cluster"].value_counts().iter_rows())


@pytest.fixture
def iris(shared_data):
    return pl.read_csv(shared_data / "classic" / "iris.csv").drop("species")


def test_iris_by_silhouette(iris):
    result = cluster(iris, "kmeans", scale=False)
    assert result.k == 2
    assert result.silhouette == pytest.approx(0.681, abs=5e-4)
    assert cluster(iris, k=3, scale=False).silhouette == pytest.approx(0.553, abs=5e-4)


def test_iris_by_dbscan(iris):
    assert sizes(cluster(iris, "dbscan", eps=0.5, scale=False)) == {0: 84, 1: 49, -1: 17}
    assert sizes(cluster(iris, "dbscan", eps=1, scale=False)) == {0: 100, 1: 50}


@pytest.mark.parametrize(
    ("made", "method"),
    [
        (datasets.make_moons(400, noise=0.07, random_state=0), "peaks"),
        (datasets.make_circles(600, noise=0.05, factor=0.5, random_state=0), "peaks"),
        (datasets.make_blobs(600, 20, centers=6, cluster_std=4, random_state=0), "kmeans"),
        (datasets.make_blobs(15, centers=[[0, 0], [20, 0], [0, 20]], random_state=0), "kmeans"),
    ],
    ids=["moons", "rings", "many dimensions", "few rows"],
)
def test_auto_suits_the_shape(made, method):
    result = cluster(made[0])
    assert result.method == method
    assert adjusted_rand_score(made[1], result.table["cluster"]) > 0.95


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.normal(size=(600, 2)),
        lambda random: random.normal(size=(80, 30)),
        lambda random: random.random((600, 2)),
        lambda random: random.lognormal(size=(600, 3)),
        lambda random: random.normal(0, 3, (600, 2)).round(),
        lambda random: np.vstack([random.normal(size=(400, 8)), np.full(8, 40)]),
    ],
    ids=["round", "wide", "square", "skewed", "whole numbers", "one stray"],
)
def test_one_blob_is_no_clusters(draw):
    result = cluster(draw(np.random.default_rng(0)))
    assert set(result.table["cluster"]) == {0}
    assert result.silhouette is None
    assert "No clusters" in repr(result)


def test_clusters_that_touch_at_a_corner_are_parted():
    side = np.arange(300) % 2
    rows = np.random.default_rng(0).uniform(-0.5, 0.5, (300, 2)) @ [[1, 1], [1, -1]] + np.outer(side, [2, 0])
    assert adjusted_rand_score(side, cluster(rows).table["cluster"]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_bend_is_no_valley(seed):
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 4.7, 1000)
    assert cluster(random.normal(np.column_stack([np.cos(angles), np.sin(angles)]), 0.1)).k == 1


def test_two_linked_rings_stay_whole(shared_data):
    frame = pl.read_parquet(shared_data / "clusters" / "chainlink.parquet")
    assert adjusted_rand_score(frame["label"], cluster(frame.drop("label")).table["cluster"]) == 1


def test_a_flat_shape_in_many_noisy_columns_is_still_found():
    random = np.random.default_rng(1)
    flat, labels = datasets.make_moons(10_000, noise=0.06, random_state=0)
    rows = flat @ random.normal(size=(2, 10)) + random.normal(0, 0.02, (10_000, 10))
    assert adjusted_rand_score(labels, cluster(rows).table["cluster"]) > 0.95


def test_profiles_speak_in_the_columns_own_units():
    random = np.random.default_rng(0)
    rich = np.arange(300) < 100
    frame = pl.DataFrame(
        {
            "income": random.normal(np.where(rich, 90_000, 30_000), 3_000),
            "age": random.normal(np.where(rich, 55, 25), 3),
            "plan": np.where(rich, "gold", "basic"),
            "colour": random.choice(["red", "green", "blue"], 300),
        }
    )
    small = cluster(frame).profiles.row(1, named=True)
    assert (small["rows"], small["plan"]) == (100, "gold")
    assert small["income"] == pytest.approx(frame["income"][:100].mean())
    assert "high income (" in small["description"]
    assert "plan is gold" in small["description"]
    assert "colour" not in small["description"]


def test_categories_alone_can_make_clusters():
    group = np.arange(200) % 2
    frame = pl.DataFrame({name: np.array([f"{name}1", f"{name}2"])[group] for name in "abc"})
    assert adjusted_rand_score(group, cluster(frame).table["cluster"]) == 1


def test_a_tie_is_no_winner_and_centres_are_in_own_units():
    group = np.arange(400) < 160
    spend = np.random.default_rng(0).normal(np.where(group, 900, 200), 20)
    frame = pl.DataFrame({"spend": spend, "sex": ["f", "m"] * 200, "member": group & (np.arange(400) % 4 > 0)})
    result = cluster(frame)
    assert result.profiles["sex"].to_list() == ["f (50%), m (50%)"] * 2
    assert "member in 75% of rows" in result.profiles[1, "description"]
    assert result.centres.columns == ["cluster", "spend", "sex = f", "sex = m", "member"]
    assert result.centres.row(1) == pytest.approx((1, spend[:160].mean(), 0.5, 0.5, 0.75))


@pytest.mark.parametrize("seed", range(10, 14))
def test_skewed_spend_with_the_right_k_or_none(seed, tmp_path):
    random = np.random.default_rng(seed)
    group = random.choice(3, 900, p=[0.6, 0.3, 0.1])
    rows = random.lognormal(np.array([[3, 1, 2], [5, 3, 2], [7, 2, 4]])[group], 0.45)
    for k in (None, 3):
        result = cluster(rows, k=k)
        assert adjusted_rand_score(group, result.table["cluster"]) > 0.95
    assert result.centres[2, "column_0"] == pytest.approx(rows[group == 2, 0].mean(), rel=0.05)
    assert ft.load(result.save(tmp_path / "model")).predict(pl.DataFrame(rows)).equals(result.table)


def test_the_right_k_keeps_clusters_that_are_not_round():
    rows, labels = datasets.make_moons(400, noise=0.07, random_state=0)
    assert adjusted_rand_score(labels, cluster(rows, k=2).table["cluster"]) > 0.95
    assert cluster(rows, "kmeans", k=2).method == "kmeans"


@pytest.mark.parametrize("segments", [3, 5])
def test_categories_that_go_together_outweigh_a_price_list(segments):
    random = np.random.default_rng(segments)
    group, levels = random.integers(segments, size=1500), np.array(["a", "b", "c"])
    usual = random.integers(3, size=(segments, 12))[group]
    answers = np.where(random.random(usual.shape) < 0.8, usual, random.integers(3, size=usual.shape))
    fee = random.choice([10, 15, 20, 40, 45, 70, 80, 99], 1500) + random.normal(0, 0.3, 1500)
    frame = pl.DataFrame(levels[answers]).with_columns(fee=fee, months=random.integers(1, 73, 1500))
    assert adjusted_rand_score(group, cluster(frame).table["cluster"]) > 0.7


def test_unrelated_categories_hide_no_clusters():
    rows, labels = datasets.make_moons(600, noise=0.06, random_state=0)
    noise = pl.DataFrame(np.random.default_rng(0).choice(["a", "b", "c"], (600, 8)), list("stuvwxyz"))
    assert adjusted_rand_score(labels, cluster(pl.DataFrame(rows).hstack(noise)).table["cluster"]) > 0.95


def test_telco_customers_fall_into_a_few_stable_segments(shared_data):
    one, other = (ft.cluster(shared_data / "tables" / "telco_churn.parquet", seed=seed, threads=1) for seed in (0, 1))
    assert 2 <= one.k <= 8
    assert adjusted_rand_score(one.table["cluster"], other.table["cluster"]) > 0.8
    assert any("InternetService is No (100%" in each for each in one.profiles["description"])


def test_neighbours_in_many_columns_take_little_memory():
    rows = np.random.default_rng(0).normal(size=(300, 2000))
    nearest(rows[:9], rows[:9], 2)  # imports
    tracemalloc.start()
    nearest(rows, rows, 97)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_a_blank_does_not_move_a_row_between_clusters():
    rows, labels = datasets.make_blobs(300, centers=[[0, 0, 0], [9, 9, 9]], random_state=0)
    rows[::5, 0] = np.nan
    result = cluster(rows)
    assert adjusted_rand_score(labels, result.table["cluster"]) == 1
    blank = pl.DataFrame(rows[:2]).with_columns(pl.when(pl.int_range(2) == 1).then(pl.all()))
    assert result.predict(blank)["cluster"].to_list() == [-1, result.table[1, "cluster"]]


def test_a_sensor_code_does_not_hide_the_clusters():
    rows, labels = datasets.make_blobs(300, centers=[[0, 0], [12, 0], [24, 0]], random_state=0)
    rows[0, 0] = -9999
    result = cluster(rows)
    assert adjusted_rand_score(labels[1:], result.table["cluster"][1:]) > 0.97
    assert any("1 row with a value far beyond" in note for note in result.notes)


def test_cosine_groups_by_direction():
    random = np.random.default_rng(0)
    group = np.arange(200) % 2
    rows = (np.array([[1, 0.6], [0.6, 1]])[group] + random.normal(0, 0.02, (200, 2))) * random.uniform(1, 99, (200, 1))
    assert adjusted_rand_score(group, cluster(rows, k=2, metric="cosine").table["cluster"]) == 1
    assert adjusted_rand_score(group, cluster(rows, k=2).table["cluster"]) < 0.5


@given(st.integers(0, 999), st.sampled_from([0.15, 0.35, 0.95]), st.integers(2, 12), st.sampled_from([1, 2]))
def test_dbscan_agrees_with_scikit_learn(seed, eps, neighbours, power):
    rows = np.random.default_rng(seed).normal(size=(120, 2)).round(1)
    anchors = density.dbscan(*density.core_distances(rows, neighbours, 1, power), eps, 1, power)
    ours, theirs = anchors.label(rows), DBSCAN(eps, min_samples=neighbours, p=power, metric="minkowski").fit(rows)
    assert ((ours < 0) == (theirs.labels_ < 0)).all()
    core = theirs.core_sample_indices_
    assert adjusted_rand_score(ours[core], theirs.labels_[core]) == 1


def test_dbscan_takes_eps_as_a_cosine_distance():
    rows = np.random.default_rng(0).normal(size=(150, 3))
    ours = cluster(rows, eps=0.03, metric="cosine", scale=False).table["cluster"].to_numpy()
    assert ((ours < 0) == (DBSCAN(0.03, metric="cosine").fit_predict(rows) < 0)).all()


def test_suggested_eps_parts_the_moons():
    rows, labels = datasets.make_moons(600, noise=0.04, random_state=0)
    result = cluster(rows, "dbscan")
    assert result.profiles["share"][:2].sum() > 0.9
    assert homogeneity_score(labels, result.table["cluster"]) > 0.95
    assert any("eps" in note for note in result.notes)


def test_hdbscan_keeps_the_library_labels_and_calls_far_rows_noise():
    rows, _ = datasets.make_blobs(300, centers=3, cluster_std=0.6, random_state=0)
    result = cluster(rows, min_size=20, scale=False)
    theirs = HDBSCAN(20, min_samples=5, copy=True).fit_predict(rows)
    assert adjusted_rand_score(theirs, result.table["cluster"]) == 1
    assert result.predict(pl.DataFrame(np.full((1, 2), 99.0)))["cluster"].item() == -1


def test_silhouette_agrees_with_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(60, 3))
    labels = np.append(np.arange(59) % 4, 7)
    assert centres.silhouette(centres.pair_distances(rows), labels) == pytest.approx(silhouette_score(rows, labels))


def test_agreement_is_scikit_learns_normalised_mutual_information():
    one, other = np.random.default_rng(0).integers(0, [[3], [5]], (2, 60))
    assert density.agreement(one, other) == pytest.approx(normalized_mutual_info_score(one, other))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_a_dozen_tight_blobs_fit_in_a_gigabyte():
    script = """
import numpy as np, polars as pl, foretell as ft
centres = np.array([[x, y] for x in range(4) for y in range(3)]) * 1000
frame = pl.DataFrame(np.random.default_rng(0).normal(np.repeat(centres, 15_000, axis=0), 15))
print(ft.cluster(frame, threads=1).k, ft.cluster(frame, eps=40, scale=False, threads=1).k)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    by_auto, by_dbscan, kilobytes = map(int, printed.split())
    assert by_auto == by_dbscan == 12
    assert kilobytes < 1_000_000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 9}, "fewer rows than clusters"),
        ({"k": 0}, "whole number"),
        ({"eps": -1}, "above 0"),
        ({"k": 2, "method": "dbscan"}, "k is a setting of kmeans"),
        ({"k": 2, "metric": "manhattan"}, "cannot use Manhattan"),
        ({"method": "dbscan"}, "needs 5 neighbours"),
        ({"method": "ward"}, "Choose one of"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ft.InputError, match=message):
        cluster(np.random.default_rng(0).normal(size=(4, 2)), **settings)


@pytest.mark.parametrize("k", [None, 3])
def test_small_counts_and_rare_refunds_make_no_clusters_of_their_own(k):
    random = np.random.default_rng(1)
    kind = random.choice(3, 2000, p=[0.6, 0.3, 0.1])
    frame = pl.DataFrame(
        {
            "spend": random.lognormal(3 + 2 * kind, 0.4),
            "visits": random.poisson(np.array([2, 10, 30])[kind]),
            "refund": random.gamma(3, 5, 2000) * (random.random(2000) < 0.1),
        }
    )
    frame[40, "refund"] = 9999
    result = ft.cluster(frame, k=k, threads=1)
    assert adjusted_rand_score(kind, result.table["cluster"]) > 0.95
    assert result.plot().layout.yaxis.title.text == "log10 of visits"
    assert "in 'refund', such as data row 41" in result.warnings[0]


def test_titanic_has_the_same_segments_for_any_seed(shared_data):
    path = shared_data / "tables" / "titanic.parquet"
    first, *others = (ft.cluster(path, seed=seed, threads=1).table["cluster"] for seed in range(3))
    assert min(adjusted_rand_score(first, other) for other in others) > 0.9
