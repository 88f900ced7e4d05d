"""Ordinary tables, with default settings."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline

import foretell as ft
from foretell.table.reading import Table, read_table
from foretell.table.usable import is_prose, read_clocks, without_strays

QUICK = ["boosted", "ridge"]


def codes(model):
    return [warning.code for warning in model.warnings]


def shown(model, measure):
    return model.leaderboard.filter(model="ensemble")[measure][0]


def assert_saved_whole(model, new, folder):
    assert_frame_equal(ft.load(model.save(folder / "m")).apply(new).table, model.apply(new).table, check_exact=True)
    assert model.report(folder / "r.html").stat().st_size


def messages(rows):
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefgh"), 5)) for _ in range(600)])
    usual, spam = 1 / np.arange(1, 601), random.random(rows) < 0.3
    chances = [usual, usual * random.lognormal(0, 0.7, 600)]
    texts = [" ".join(random.choice(words, 12, p=chances[kind] / chances[kind].sum())) for kind in spam.astype(int)]
    return pl.DataFrame({"text": texts, "links": random.normal(size=rows) + spam, "spam": spam})


def test_free_text_does_as_well_as_tf_idf_and_better_beside_other_columns(tmp_path):
    train, test = messages(2500)[:1000], messages(2500)[1000:]
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(train["text"], train["spam"])
    bar = roc_auc_score(test["spam"], peer.predict_proba(test["text"])[:, 1])
    alone, beside = ft.fit(train.drop("links"), "spam"), ft.fit(train, "spam", models=QUICK)
    areas = [roc_auc_score(test["spam"], model.predict(test)["probability_True"]) for model in (alone, beside)]
    assert areas[0] > bar - 0.01 and areas[1] > bar + 0.01
    assert shown(alone, "auc") == pytest.approx(areas[0], abs=0.04)
    assert_saved_whole(beside, pl.DataFrame({"text": [None, "", "unheard of", test["text"][0]], "links": 0}), tmp_path)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("we met at {} today", True),
        ("今天天气很好我们去公园{}", True),
        ("Customer {}", False),
        ("a{}@shop.example", False),
    ],
)
def test_free_text_is_told_from_ids(pattern, expected):
    assert is_prose(pl.Series([pattern.format(number) for number in range(100)])) == expected


@pytest.mark.parametrize(("name", "kind"), [("seller", pl.String), ("seller", pl.Int64), ("seller_id", pl.Int64)])
def test_each_of_many_sellers_has_its_effect(name, kind, tmp_path):
    random = np.random.default_rng(0)
    seller, x = np.tile(np.arange(500), 8), random.normal(size=4000)
    y = 3 * random.normal(size=500)[seller] + x + random.normal(size=4000)
    frame = pl.DataFrame({name: pl.Series(seller).cast(kind), "x": x, "y": y})
    model = ft.fit(frame[:3000], "y", models=QUICK)
    assert r2_score(y[3000:], model.predict(frame[3000:])["prediction"]) > 0.86
    assert_saved_whole(model, frame[:20], tmp_path)


def test_a_price_takes_after_its_neighbours(tmp_path):
    random = np.random.default_rng(0)
    lat, lon = random.random((2, 2500))
    frame = pl.DataFrame(
        {"lat": lat, "lon": lon, "y": np.sin(20 * lat) * np.sin(20 * lon) + random.normal(0, 0.1, 2500)}
    )
    model = ft.fit(frame[:2000], "y", models="ridge")
    assert r2_score(frame[2000:]["y"], model.predict(frame[2000:])["prediction"]) > 0.85
    assert model.importance["importance"].min() > 0.3
    assert_saved_whole(model, frame[:3].with_columns(lat=pl.Series([None, 0.5, 80])), tmp_path)


def near_fifty(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    return pl.DataFrame({"x": x, "age": random.integers(18, 90, rows), "y": 50 + 5 * x + random.normal(size=rows)})


@pytest.mark.parametrize("wild", [99999, 5123, -9999])
def test_a_wild_target_is_left_out_and_named(wild):
    frame = near_fifty(1000)
    spoiled = frame.with_columns(frame["y"].scatter(17, wild))
    model = ft.fit(spoiled, "y", models=QUICK)
    assert (model.predict(frame)["prediction"] - frame["y"]).abs().mean() < 0.85 and shown(model, "mae") < 0.9
    assert f"{wild} in row 18" in model.warnings[0]
    assert ft.fit(spoiled, "y", models="ridge", trust_values=True).held_out.height == 1000


def test_a_mistyped_price_is_found_within_a_long_tail():
    frame = near_fifty(1000).with_columns(y=((pl.col("y") - 50) / 5).exp())
    row = frame["y"].arg_sort()[750]
    model = ft.fit(frame.with_columns(frame["y"].scatter(row, frame["y"][row] * 100)), "y", models="ridge")
    assert f"row {row + 1} " in model.warnings[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tail", ["lognormal", "pareto", "claims", "giant"])
def test_a_long_tail_keeps_its_mean(tail, seed):
    random, frame = np.random.default_rng(seed), near_fifty(1000)
    y = random.pareto(1.3, 1000) if tail == "pareto" else random.lognormal(0, 2, 1000)
    frame = frame.with_columns(y=y * (random.random(1000) < 0.05) if tail == "claims" else y)
    if tail == "giant":
        frame = frame.with_columns(frame["x"].scatter(0, 1e4), frame["y"].scatter(0, 1e8))
    assert ft.fit(frame, "y", models="ridge", split=2).held_out["actual"].mean() == pytest.approx(frame["y"].mean())


@pytest.mark.parametrize(
    ("column", "cell", "code"), [("x", -9999, "codes"), ("age", 999, "codes"), ("x", "about 2.4", "strays")]
)
def test_a_code_or_a_stray_word_is_a_blank(column, cell, code):
    frame = near_fifty(300).with_columns((pl.col("x") * 2).round() / 2)
    cells = frame[column].cast(pl.String) if code == "strays" else frame[column]
    spoiled, blank = (
        frame.with_columns(cells.clone().scatter([4, 9], cell)),
        frame.with_columns(frame[column].clone().scatter([4, 9], None)),
    )
    model, clean = (ft.fit(each, "y", models="ridge") for each in (spoiled, blank))
    answers = model.apply(spoiled)
    assert answers.table["prediction"].to_list() == pytest.approx(clean.predict(blank)["prediction"].to_list())
    assert codes(model) == codes(answers) == [f"{code}_blanked"] and "row 5 " in model.warnings[0]
    assert codes(ft.fit(frame, "y", models="ridge").apply(spoiled)) == [f"{code}_blanked"]


@given(
    st.lists(st.integers(1, 999), min_size=60, max_size=80),
    st.sampled_from(["ask", "ca. 30", "~4", "5?", "2-3"]),
    st.integers(0, 59),
)
def test_any_one_stray_word_leaves_the_other_numbers(numbers, word, row):
    table = read_table(pl.DataFrame({"price": pl.Series([f"{each}.5" for each in numbers]).scatter(row, word)}))
    values, [note] = without_strays(table, "price")
    assert values.to_list() == [None if index == row else each + 0.5 for index, each in enumerate(numbers)]
    assert note.facts["value"] == word


def test_the_time_between_two_dates_is_used_and_its_effect_stays_in_range(tmp_path):
    random = np.random.default_rng(0)
    starts, minutes = random.integers(0, 500_000, 800).tolist(), random.integers(3, 60, 800)
    pickup = pl.Series([datetime(2024, 1, 1) + timedelta(minutes=each) for each in starts])
    dropoff = pickup + pl.Series([timedelta(minutes=each) for each in minutes.tolist()])
    frame = pl.DataFrame({"dropoff": dropoff, "pickup": pickup, "fare": 3 + 2 * minutes + random.normal(size=800)})
    model = ft.fit(frame, "fare", models=QUICK)
    assert shown(model, "r2") > 0.99 and model.importance["importance"].max() < 60
    effect = model._explanation.effects[0]
    assert effect.columns[0] == "dropoff (minutes since pickup)"
    assert effect[:, 1].to_numpy() == pytest.approx(3 + 2 * effect[:, 0].to_numpy(), abs=2)
    assert_saved_whole(model, frame[:5], tmp_path)


def test_many_identical_rows_are_spread_over_the_folds():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 3))
    frame = pl.from_numpy(x).with_columns(y=x[:, 0] + random.normal(size=1000) > 2)
    frame = pl.concat([frame, frame[:100], *[frame.filter(~pl.col("y"))[0]] * 900])
    folds = ft.fit(frame, "y", models="ridge").held_out.group_by("fold").agg(pl.len(), pl.sum("actual"))
    assert np.ptp(folds["len"].to_numpy()) < 10 and np.ptp(folds["actual"].to_numpy()) < 4


@pytest.mark.parametrize("name", ["patient_id", "subject"])
def test_a_repeated_id_shows_the_score_for_new_ids_and_still_serves_known_ones(name):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 8)
    frame = pl.from_numpy(random.normal(size=(150, 4))[patient] + random.normal(0, 0.05, (1200, 4)), list("abcy"))
    frame = frame.with_columns(pl.Series(name, patient))
    model = ft.fit(frame[:800], "y", models=QUICK)
    facts = model.warnings[0].facts
    assert shown(model, "r2") == facts["new"] < 0.1 and facts["seen"] > 0.9
    assert f"for a new {name}" in model.summary().verdict
    mixed = frame.sample(fraction=1, shuffle=True, seed=0)
    answers = model.predict(mixed).with_columns(inside=pl.col("y").is_between("p10", "p90"))
    known, new = answers.filter(pl.col(name) < 100), answers.filter(pl.col(name) >= 100)
    assert r2_score(known["y"], known["prediction"]) > 0.9 and new["inside"].mean() > 0.65
    assert model.explain(mixed[:6]).sum_horizontal().to_list() == pytest.approx(answers["prediction"][:6].to_list())


def churn(rows, strength=1.0):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    left = random.random(rows) < 1 / (1 + np.exp(3.9 - strength * x))
    return pl.DataFrame({"calls": x, "churn": np.where(left, "Yes", "No")})


def test_a_rare_class_is_predicted_and_reported_before_any_log_loss(tmp_path):
    train, test = churn(12_000)[:4000], churn(12_000)[4000:]
    model = ft.fit(train, "churn", models=QUICK)
    best = max(f1_score(test["churn"] == "Yes", test["calls"] > cut) for cut in np.arange(0.5, 3, 0.1))
    assert f1_score(test["churn"], model.predict(test)["prediction"], pos_label="Yes") > 0.85 * best
    page = model.report(tmp_path / "r.html").read_text()
    first_loss = min(page.index("log loss"), page.index("log_loss"))
    assert all(page.index(words) < first_loss for words in ("caught", "Precision", "lift", "As calls goes from"))


def test_a_rare_class_that_cannot_be_predicted_is_not():
    model = ft.fit(churn(4000, strength=0), "churn", models="ridge")
    assert set(model.held_out["prediction"]) == {"No"} and "no better than" in model.summary().verdict


@pytest.mark.parametrize("costs", [{"Yes": 19}, ["yes=19"]])
def test_costs_set_the_threshold(costs):
    answers = ft.fit(churn(2000), "churn", models="ridge", costs=costs).predict(churn(2000))
    assert ((answers["prediction"] == "Yes") == (answers["probability_Yes"] > 0.05)).all()


def test_the_order_of_the_rows_changes_nothing(houses):
    one, other = (ft.fit(each, "price", models=QUICK) for each in (houses(200), houses(200).reverse()))
    assert_frame_equal(one.predict(houses(20, 1)), other.predict(houses(20, 1)), check_exact=True)


def visits(name, as_text, fingerprint=True):
    random, people = np.random.default_rng(0), np.arange(80).repeat(6)
    weight = random.normal(70, 9, 80)[people] if fingerprint else random.normal(70, 9, 480)
    ids = [f"P{each}" for each in people] if as_text else people + 100
    outcome = random.normal(size=80)[people] + random.normal(0, 0.1, 480)
    return pl.DataFrame({name: ids, "weight": weight + random.normal(0, 0.1, 480), "y": outcome})


@pytest.mark.parametrize("as_text", [False, True])
def test_an_id_under_any_name_is_known_by_its_rows_being_alike(as_text):
    model = ft.fit(visits("mrn", as_text), models=QUICK)
    assert codes(model) == ["repeated_id"]
    assert shown(model, "r2") < 0.1
    assert "2 columns used" in repr(model)


def test_a_shop_with_an_effect_and_a_measurement_with_a_twin_are_no_ids():
    assert "repeated_id" not in codes(ft.fit(visits("shop", True, fingerprint=False), models="ridge"))
    ages = np.random.default_rng(0).integers(20, 80, 400)
    table = pl.DataFrame({"age": ages, "born": 2024 - ages, "y": ages + np.random.default_rng(1).normal(0, 5, 400)})
    assert not codes(ft.fit(table, models="ridge"))


def test_rows_that_coincide_by_chance_are_no_copies_though_one_class_is_rare():
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.integers(0, [70, 5, 3], (3000, 3))).with_columns(y=random.random(3000) < 0.02)
    assert "copies_held_out_together" not in [note.code for note in ft.fit(table, models="ridge").notes]


@pytest.mark.parametrize(("separator", "count"), [(" ", 2), (",", 3), ("|", 3)])
def test_tags_and_two_word_titles_are_read_as_words(separator, count):
    random = np.random.default_rng(0)
    words, picks = np.array([f"{a}{b}x" for a in "abcdefgh" for b in "klmnopqr"]), random.integers(0, 64, (800, count))
    titles, worth = [separator.join(words[each]) for each in picks], random.normal(size=64)[picks].sum(axis=1)
    assert ft.fit({"title": titles, "y": worth}, models="ridge").leaderboard["r2"].max() > 0.85


@pytest.mark.parametrize("form", ["%H:%M", "%I:%M:%S %p", None])
def test_the_time_between_two_times_of_day_is_used_past_midnight_too(form, tmp_path):
    random = np.random.default_rng(0)
    starts, lengths = random.integers(0, 1440, 300), random.integers(3, 90, 300)

    def clocks(minutes):
        moments = [datetime(2024, 1, 1) + timedelta(minutes=int(each)) for each in minutes]
        return [each.strftime(form) if form else each.time() for each in moments]

    table = pl.DataFrame(
        {"start": clocks(starts), "end": clocks(starts + lengths), "y": lengths + random.normal(size=300)}
    )
    model = ft.fit(table, models=QUICK)
    assert model.predict({"start": "23:50", "end": "12:20 am"})["prediction"][0] == pytest.approx(30, abs=1)
    assert np.isfinite(model.predict({"start": None, "end": "NA"})["prediction"][0])
    with pytest.raises(ft.InputError, match=r"'soon' in row 1.*not a time"):
        model.predict({"start": "soon", "end": "10:00"})
    assert_saved_whole(model, table, tmp_path)


@given(st.integers(0, 86_399), st.sampled_from(["%H:%M:%S", "%I:%M:%S %p", " %I:%M:%S%p"]))
def test_a_written_time_of_day_is_read_back(seconds, form):
    text = (datetime(2024, 1, 1) + timedelta(seconds=seconds)).strftime(form)
    assert read_clocks(Table(pl.DataFrame({"at": [text]})), "at")[0] == timedelta(seconds=seconds)


def test_day_counts_are_dates_where_the_model_knew_dates():
    days = [datetime(2024, 1, 1).date() + timedelta(days=each) for each in range(60)]
    model = ft.fit({"signup": days, "y": np.arange(60.0)}, models="linear")
    assert model.predict({"signup": 45_302})["prediction"][0] == pytest.approx(10)


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_driver_of_a_rare_class_ranks_above_noise(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(4000, 4))
    model = ft.fit(X, random.logistic(size=4000) < -4.2 + X @ [1.1, 0.45, 0, 0], models="ridge")
    assert model.importance["feature"][:2].to_list() == ["x0", "x1"]


def test_copied_rows_make_no_id_of_a_column():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"floor": np.arange(100), "area": random.normal(size=100), "y": random.normal(size=100)})
    assert not codes(ft.fit(pl.concat([table] * 3), models="ridge"))
