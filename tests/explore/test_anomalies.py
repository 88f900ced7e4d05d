import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import foretell as ft
from foretell.explore.anomalies.detectors import Isolation, LocalFactor

METHODS = ["auto", "isolation_forest", "lof"]


def anomalies(rows, *arguments, **settings):
    return ft.anomalies(pl.DataFrame(rows), *arguments, threads=1, **settings)


def flagged(result):
    return result.table["is_anomaly"].arg_true().to_list()


def clean(rows=1000, columns=4):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.mark.parametrize("columns", [1, 2, 4, 20])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_only_the_far_row_of_a_clean_table_is_flagged(draw, columns):
    for seed in range(4):
        rows = getattr(np.random.default_rng(seed), draw)(size=(1000, columns))
        assert flagged(anomalies(rows)) == []
        assert flagged(anomalies(np.vstack([rows, np.full(columns, 9)]))) == [1000]


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_other_methods_take_their_threshold_from_the_data(method):
    assert len(flagged(anomalies(clean(), method))) <= 1
    found = flagged(anomalies(np.vstack([clean(), np.full(4, 9)]), method))
    assert 1000 in found
    assert len(found) <= 2


def test_scattered_anomalies_do_not_pass_for_the_tail():
    rows = clean(columns=5)
    rows[:150] = np.random.default_rng(1).uniform(-8, 8, (150, 5))
    found = flagged(anomalies(rows))
    assert len(found) >= 130
    assert max(found) < 150


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["auto", "lof"])
def test_a_blank_beside_a_vast_value_does_not_overflow(method):
    rows = np.vstack([clean(30, 2), [np.inf, 1e300]])
    assert 30 in flagged(anomalies(rows, method))


def test_many_anomalies_do_not_hide_each_other():
    rows = clean()
    rows[:90] = rows[:90] / 10 + 8
    assert flagged(anomalies(rows)) == list(range(90))


def test_a_small_cluster_is_ordinary_and_hides_nothing():
    rows = clean(columns=3)
    rows[:150] += 8
    rows[999] = 8, 0, 0
    result = anomalies(rows)
    assert result.table["anomaly_score"].arg_max() == 999
    # One row of the small cluster is drawn 3.7 standard deviations from its centre, and lies on the threshold.
    assert 999 in flagged(result)
    assert len(flagged(result)) <= 2


def test_a_wild_value_does_not_hide_a_lesser_one():
    rows = clean()
    rows[:2, 0] = 1e12, 12
    assert flagged(anomalies(rows)) == [0, 1]


def test_small_categories_and_blanks_are_no_anomalies():
    random = np.random.default_rng(0)
    size = random.normal(size=1000)
    frame = pl.DataFrame(
        {
            "size": size,
            "weight": pl.Series(size + random.normal(0, 0.1, 1000)).scatter(np.argsort(size)[-30::3], None),
            "kind": random.choice(["a", "b", "c"], 1000, p=[0.9, 0.07, 0.03]),
        }
    )
    assert len(flagged(anomalies(frame))) <= 1


@pytest.mark.parametrize("method", METHODS)
def test_share_fixes_the_count(method):
    table = anomalies(clean(400), method, share=0.05).table
    assert table["is_anomaly"].sum() == 20
    assert (table["reason"].is_not_null() == table["is_anomaly"]).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_row_scores_the_same_alone_and_in_a_batch(method):
    result = anomalies(clean(300, 9), method)
    new = pl.DataFrame(np.random.default_rng(1).normal(0, 2, (40, 9)))
    assert pl.concat([result.predict(new[row]) for row in range(5)]).equals(result.predict(new).head(5))


def test_a_broken_relation_is_named():
    random = np.random.default_rng(0)
    area = random.uniform(30, 200, 600)
    frame = pl.DataFrame({"area": area, "price": area * 3 + random.normal(0, 8, 600), "floor": random.normal(size=600)})
    odd = pl.DataFrame({"area": [190.0], "price": [100.0], "floor": [0.0]})
    verdict = anomalies(frame).predict(odd).row(0, named=True)
    assert verdict["is_anomaly"]
    assert "area is 190," in verdict["reason"] or "price is 100," in verdict["reason"]
    assert "floor" not in verdict["reason"]


def test_the_forest_and_the_local_factor_agree_with_scikit_learn():
    rows, new = clean(300, 3), clean(50, 3) * 1.5
    forest = IsolationForest(random_state=0).fit(rows)
    assert Isolation.fit(rows, 0, 1).score(new, 1) == pytest.approx(-forest.score_samples(new))
    ours, theirs = LocalFactor.fit(rows, 0, 1), LocalOutlierFactor(novelty=True).fit(rows)
    assert ours.score(rows, 1) == pytest.approx(-theirs.negative_outlier_factor_)
    assert ours.score(new, 1) == pytest.approx(-theirs.score_samples(new))


def test_two_columns_get_a_contour_plot():
    assert anomalies(clean(100, 2)).plot().data[0].type == "contour"


def test_the_two_tall_abalone(shared_data):
    table = ft.anomalies(shared_data / "classic" / "abalone.csv", threads=1).table.filter("is_anomaly")
    assert table.height <= 4
    table = table.top_k(2, by="anomaly_score")
    assert sorted(table["height"]) == [0.515, 1.13]
    assert all(reason.startswith(f"height is {height},") for height, reason in table["height", "reason"].iter_rows())


def test_accuracy_on_the_labelled_sets(shared_data):
    scores = []
    for frame in map(pl.read_parquet, (shared_data / "anomalies").glob("*.parquet")):
        labels, table = frame["label"], anomalies(frame.drop("label")).table
        scores.append((roc_auc_score(labels, table["anomaly_score"]), f1_score(labels, table["is_anomaly"])))
    area, flags = np.mean(scores, axis=0)
    assert area >= 0.921
    assert flags > 0.47  # a default isolation forest's


def test_king_county(shared_data):
    table = ft.anomalies(shared_data / "tables" / "king_county.parquet", threads=1).table
    assert 33 in table.top_k(20, by="anomaly_score")["bedrooms"]
    assert table.filter(pl.col("yr_renovated") > 0)["is_anomaly"].mean() < 0.02


SKEWED = {
    "lognormal": lambda random: random.lognormal(size=(1000, 5)),
    "one column": lambda random: random.lognormal(0, 2, (1000, 1)),
    "by one size": lambda random: random.lognormal(size=(1000, 1)) * random.lognormal(0, 0.4, (1000, 8)),
    "counts": lambda random: random.poisson(random.gamma(1, 2, (1000, 1)), (1000, 6)),
    "mostly zero": lambda random: random.gamma(2, size=(1000, 5)) * (random.random((1000, 5)) < [1, 1, 1, 0.2, 0.04]),
    "zero together": lambda random: random.lognormal(size=(1000, 5)) * (random.random((1000, 1)) < 0.3),
    "segments": lambda random: random.lognormal(random.normal(0, 2, (3, 4))[np.arange(1000) % 3], 0.4),
}


@pytest.mark.parametrize("kind", SKEWED)
def test_a_skewed_table_is_clean(kind):
    for seed in range(20, 24):
        assert len(flagged(anomalies(SKEWED[kind](np.random.default_rng(seed))))) < 10


@pytest.mark.parametrize(("freedom", "columns"), [(3, 3), (3, 12), (4, 8), (5, 5)])
def test_tails_that_are_heavy_in_all_columns_at_once_are_clean(freedom, columns):
    random = np.random.default_rng(0)
    rows = random.normal(size=(1500, columns)) / np.sqrt(random.chisquare(freedom, (1500, 1)))
    assert len(flagged(anomalies(rows))) < 15


def test_a_loose_cluster_beside_tight_ones_is_clean():
    for seed in range(8):
        random = np.random.default_rng(seed)
        kind = random.integers(3, size=1000)
        rows = random.normal(random.normal(0, 4, (3, 6))[kind], np.array([[0.5], [0.5], [2]])[kind])
        assert len(flagged(anomalies(rows))) < 10


def test_a_long_tail_and_a_rare_year_hide_no_typing_error():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "rooms": random.binomial(6, 0.5, 3000),
            "land": random.lognormal(8, 1.5, 3000),
            "age": random.uniform(0, 90, 3000),
            "rebuilt": random.integers(1950, 2020, 3000) * (random.random(3000) < 0.04),
        }
    )
    frame[0, "rooms"], frame[1, "land"] = 44, 1e8
    table = anomalies(frame).table
    assert table["is_anomaly"].sum() < 10
    assert [reason.split()[0] for reason in table["reason"][:2]] == ["rooms", "land"]


def test_a_third_of_the_rows_may_be_odd():
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 3)) @ random.normal(size=(3, 12)) + random.normal(0, 0.2, (900, 12))
    rows[:300] += random.normal(size=(300, 12)) * random.uniform(1, 3, (300, 1))
    assert f1_score(np.arange(900) < 300, anomalies(rows).table["is_anomaly"]) > 0.7


def test_neighbours_selects_the_local_factor():
    result = anomalies(clean(300), neighbours=7)
    assert (result.model.detector.count, result.model.title) == (7, "local outlier factor")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"share": 5}, "between 0 and 1"), ({"method": "lof", "time": "t"}, "do not apply"), ({}, "at least 5")],
)
def test_bad_settings(settings, message):
    with pytest.raises(ft.InputError, match=message):
        anomalies(clean(3), **settings)


def weekly_pattern(days, seed=0):
    days = np.asarray(days)
    sales = 100 + 0.2 * days + 60 * (days % 7 == 5) + np.random.default_rng(seed).normal(0, 2, len(days))
    return pl.DataFrame({"day": [date(2023, 1, 2) + timedelta(int(day)) for day in days], "sales": sales})


def test_a_value_is_judged_against_its_season():
    frame = weekly_pattern(range(280))
    frame[145, "sales"] = frame[144, "sales"]  # a usual value, but not for a Saturday
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    table = anomalies(shuffled, time="day", target="sales").table
    assert table["day"].equals(shuffled["day"])
    assert table.filter("is_anomaly")["day"].to_list() == [frame[145, "day"]]
    assert table["reason"].drop_nulls().item().startswith("sales is 1")
    assert anomalies(frame, time="day", share=0.05).table["is_anomaly"].sum() == 14


def test_each_series_has_its_own_norms_after_saving(tmp_path):
    small = weekly_pattern(range(140)).with_columns(shop=pl.lit("007"))
    large = weekly_pattern(range(140), 1).with_columns(pl.col("sales") * 50, shop=pl.lit("big"))
    result = anomalies(pl.concat([small, large]), time="day", target="sales", by="shop")
    assert flagged(result) == []
    result.report(tmp_path / "report.html")
    model = ft.load(result.save(tmp_path / "model"))
    usual = weekly_pattern([141] * 3).with_columns(shop=pl.Series(["007", "big", "new"]))
    with pytest.warns(ft.InputWarning, match="new series"):
        verdict = model.predict(usual)
    assert verdict["is_anomaly"].to_list() == [False, True, False]
    assert verdict["anomaly_score"].is_null().to_list() == [False, False, True]
    assert [each.code for each in model.apply(usual).warnings] == ["new_series_unscored"]
    assert model.notes == result.notes


def test_saved_norms_need_nothing_of_the_decomposition(tmp_path):
    anomalies(weekly_pattern(range(70)), time="day").save(tmp_path / "model")
    script = """
import sys, foretell as ft
model = ft.load("model")
model.predict(model.table["day", "sales"])
assert not [name for name in sys.modules if name.startswith("foretell.models.decomposition")]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_trend_is_followed_past_the_history_and_an_outage_is_seen():
    days = np.arange(600)
    growing = np.random.default_rng(1).lognormal(4 + days / 300 + (days % 7 == 5), 0.03)
    frame = weekly_pattern(days).with_columns(sales=growing)
    frame[500, "sales"] = 0
    table = anomalies(weekly_pattern(range(200)), time="day").predict(weekly_pattern(range(200, 600), 1))
    assert not table["is_anomaly"].any()
    model = anomalies(frame[:450], time="day")
    assert model.predict(frame[450:])["is_anomaly"].arg_true().to_list() == [50]


@pytest.mark.parametrize("seed", range(4))
def test_a_wandering_level_is_not_taken_for_a_trend(seed):
    random = np.random.default_rng(seed)
    level = lfilter([1], [1, -0.99], random.normal(0, 0.3, 4500)) + random.normal(0, 0.5, 4500)
    level[4000:4030] -= 25
    frame = pl.DataFrame({"at": [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(4500)], "heat": level})
    flags = anomalies(frame[:1500], time="at").predict(frame)["is_anomaly"].to_numpy()
    assert flags[4000:4030].all()
    assert flags.mean() < 0.02


def test_a_random_walk_may_leave_its_range():
    shares = []
    for seed in range(9):
        walk = 500 + np.random.default_rng(seed).normal(size=1500).cumsum()
        frame = weekly_pattern(range(1500)).with_columns(sales=walk)
        shares.append(anomalies(frame[:500], time="day").predict(frame[500:])["is_anomaly"].mean())
    assert np.median(shares) < 0.01


def test_update_is_one_run_over_all_rows():
    frame = weekly_pattern(range(300)).with_columns(shop=pl.lit("007"))
    frame[250, "sales"] = 20
    first = anomalies(
        frame[:100].with_columns(pl.col("sales") + 500 * (pl.int_range(100) == 99)), time="day", by="shop"
    )
    updated = first.update(frame[99:])
    assert updated.table.equals(anomalies(frame, time="day", by="shop").table)
    assert (flagged(first), flagged(updated)) == ([99], [250])
    fixed = anomalies(frame[:100], time="day", share=0.1)
    assert fixed.update(frame[100:]).threshold == fixed.threshold


def test_the_command_updates_a_saved_model(tmp_path):
    frame = weekly_pattern(range(200))
    anomalies(frame[:100], time="day").save(tmp_path / "model")
    frame[100:].write_csv(tmp_path / "new.csv")
    command = [sys.executable, "-m", "foretell", "predict", "model", "new.csv", "--update", "--save", "later"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert ft.load(tmp_path / "later").table.equals(anomalies(frame, time="day").table)


def test_episodes_are_in_time_order_with_their_holidays(tmp_path):
    frame = weekly_pattern(range(400))
    change = np.zeros(400)
    change[[182, 183, 184, 185, 357, 60]] = -30, -40, -30, 30, -50, 90
    frame = frame.with_columns(pl.col("sales") + change).reverse()
    result = ft.load(anomalies(frame, time="day", holidays="US").save(tmp_path / "model"))
    assert result.episodes["start", "end", "direction", "holiday"].rows() == [
        (date(2023, 3, 3), date(2023, 3, 3), "up", None),
        (date(2023, 7, 3), date(2023, 7, 5), "down", "Independence Day"),
        (date(2023, 7, 6), date(2023, 7, 6), "up", None),
        (date(2023, 12, 25), date(2023, 12, 25), "down", "Christmas Day"),
    ]
    assert result.episodes["size"].to_list() == pytest.approx([90, 40, 30, 50], abs=6)
    assert anomalies(frame, time="day").episodes["holiday"].to_list() == [None, None, None, "Christmas Day"]
    with pytest.raises(ft.InputError, match="not judged as series"):
        anomalies(clean(50)).update(clean(5))


def test_a_first_third_is_enough_to_find_what_all_rows_do(shared_data):
    for name, failure in (("machine", date(2014, 2, 8)), ("ambient", date(2013, 12, 22))):
        frame = ft.inspect(shared_data / "series" / f"{name}_temperature_system_failure.csv").data
        model = anomalies(frame[: frame.height // 3], time="timestamp")
        found = model.predict(frame[frame.height // 3 :]).filter("is_anomaly")["timestamp"].dt.date()
        assert failure in found
        assert len(found) < 0.03 * frame.height


def test_blanks_and_repeated_times_keep_their_rows():
    frame = weekly_pattern([*range(140), 70])
    frame[3, "sales"], frame[9, "day"] = None, None
    result = anomalies(frame, time="day", target="sales")
    assert result.table["anomaly_score"].is_null().arg_true().to_list() == [3, 9]
    assert any("shared a time" in note for note in result.notes)


def test_several_targets_name_the_odd_one():
    frame = weekly_pattern(range(140)).with_columns(returns=weekly_pattern(range(140), 1)["sales"])
    frame[50, "returns"] = 400
    table = anomalies(frame, time="day", target=["sales", "returns"]).table
    assert table["reason"].drop_nulls().item().startswith("returns is 400,")


def test_a_table_with_dates_is_told_of_judging_in_time():
    rows = pl.DataFrame({"day": [date(2024, 1, 1) + timedelta(day) for day in range(60)], "sales": clean()[:60, 0]})
    assert any('time="day"' in note and "--time day" in note.for_terminal for note in ft.anomalies(rows).notes)
    assert not any(note.code == "could_judge_in_time" for note in ft.anomalies(rows.drop("day")).notes)
