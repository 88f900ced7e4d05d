"""What holds for all four explorations."""

import inspect
import re
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from browser import open_report

import foretell as ft
from foretell.saving.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("error")

ODD_NAME = "цена: [<b>€</b>]"
MARKUP = "<script>alert(1)</script>"
ADDED = {
    "cluster": ["cluster"],
    "anomalies": ["anomaly_score", "is_anomaly", "reason"],
    "embed": ["dim1", "dim2"],
    "topics": ["topic"],
}
TABULAR = ["cluster", "anomalies", "embed"]
VARIANTS = [
    *((job, "auto") for job in ("cluster", "anomalies", "topics")),
    *(("cluster", method) for method in ("kmeans", "dbscan", "hdbscan")),
    *(("anomalies", method) for method in ("isolation_forest", "lof")),
    ("embed", "pca"),
    ("topics", "lda"),
]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    group = np.arange(120) % 2
    words = np.array([["rain", "wind", "storm", "cloud", "snow"], ["bread", "cake", "flour", "oven", "sugar"]])
    return pl.DataFrame(
        {
            "id": np.arange(120),
            ODD_NAME: np.append(random.normal(10 * group[:-1], 1), 90),
            "shoe size": pl.Series(random.normal(5 * group, 1)).scatter(4, None),
            "kind": np.array(["007", MARKUP])[group],
            "member": group == 1,
            "joined": [date(2024, 1, 1) + timedelta(int(day)) for day in random.normal(200 * group, 20)],
            "note": [f"{' '.join(random.choice(words[each], 8))} {MARKUP}" for each in group],
        }
    )


def run(job, data, *arguments, **settings):
    if job == "topics":
        return ft.topics(data, "note", 2, *arguments, **{"threads": 1} | settings)
    return getattr(ft, job)(data, *arguments, **{"threads": 1} | settings)


@pytest.mark.parametrize(("job", "method"), VARIANTS)
def test_rows_are_kept_and_a_saved_model_repeats_the_answer(job, method, frame, tmp_path, capsys):
    result = run(job, frame, method)
    assert result.table.columns == frame.columns + ADDED[job]
    assert result.table[:, : frame.width].equals(frame)
    assert run(job, frame, method, threads=2).table.equals(result.table)
    loaded = ft.load(result.save(tmp_path / "model"))
    assert repr(loaded) == repr(result)
    assert [vars(note) for note in loaded.notes] == [vars(note) for note in result.notes]
    assert loaded.predict(frame[:, ::-1])[ADDED[job]].equals(result.table[ADDED[job]])
    assert loaded.report(tmp_path / "report.html").stat().st_size > 10_000
    assert loaded.plot().data
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("job", ADDED)
def test_the_report_draws_and_keeps_text_as_text(job, frame, tmp_path):
    with open_report(run(job, frame).report(tmp_path / "report.html")) as page:
        assert (MARKUP if job == "topics" else ODD_NAME) in page.inner_text("body")


@pytest.mark.parametrize("job", [*ADDED, "inspect"])
def test_help_names_every_parameter_and_the_result(job, frame):
    function = getattr(ft, job)
    signature = inspect.signature(function)
    documented = re.findall(r"^    ([\w, ]+):", inspect.getdoc(function).split("Args:")[1], re.MULTILINE)
    assert sorted(", ".join(documented).split(", ")) == sorted(signature.parameters)
    assert getattr(ft, signature.return_annotation.__name__) is type(run(job, frame))
    with pytest.raises(ft.InputError, match="Did you mean 'threads'"):
        function(frame, thread=1)


@pytest.mark.parametrize("job", ADDED)
def test_a_pandas_frame_keeps_its_index(job, frame):
    rows = frame.to_pandas().sample(100, random_state=0)
    result = run(job, rows)
    assert result.table.index.equals(rows.index)
    assert result.predict(rows[:3]).index.equals(rows.index[:3])


@pytest.mark.parametrize("job", ADDED)
def test_a_column_named_like_an_added_one_is_kept(job, frame):
    name = ADDED[job][0]
    result = run(job, frame.with_columns(pl.lit("mine").alias(name)))
    assert set(result.table[f"{name}_2"]) == {"mine"}
    assert any(f"{name}_2" in note for note in result.notes)


@pytest.mark.parametrize("job", TABULAR)
def test_ids_new_categories_and_missing_columns(job, frame):
    result = run(job, frame)
    assert any("'id' was not used" in note for note in result.notes)
    new = frame.head(1).drop("id").with_columns(kind=pl.lit("other"))
    before, answer = list(result.notes), result.apply(new)
    assert answer.table[ADDED[job][0]].item() is not None
    assert any("new category" in note for note in answer.notes)
    assert result.notes == before
    with pytest.raises(ft.InputError, match="lack 'kind'"):
        result.predict(new.drop("kind"))


@pytest.mark.parametrize("job", TABULAR)
def test_columns_limits_what_is_used(job, frame):
    used = [ODD_NAME, "shoe size"]
    assert run(job, frame, columns=used).table[ADDED[job]].equals(run(job, frame[:, 1:3]).table[ADDED[job]])


@pytest.mark.parametrize("job", TABULAR)
def test_unusable_tables(job):
    with pytest.raises(ft.InputError, match="no usable columns"):
        run(job, pl.DataFrame({"id": range(30), "same": [1.5] * 30}))
    with pytest.raises(ft.InputError, match="oops"):
        run(job, pl.DataFrame({"size": [*map(str, np.arange(60) / 4), "oops"], "weight": np.arange(61) / 3}))


@pytest.mark.parametrize("job", ADDED)
def test_a_model_whose_arrays_do_not_fit_is_refused(job, frame, tmp_path):
    def cut(part):
        if isinstance(part, dict):
            return {name: cut(value) for name, value in part.items()}
        return part[:2, :2] if isinstance(part, np.ndarray) and part.ndim == 2 else part

    _, kind, saved = read_archive(run(job, frame).save(tmp_path / "model"))
    write_archive(tmp_path / "model", kind, cut(saved))
    with pytest.raises(ft.InputError, match="damaged"):
        ft.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("job", "flags", "settings"),
    [
        (
            "cluster",
            ["--k", "3", "--no-scale", "--exclude", "joined", "note"],
            {"k": 3, "scale": False, "exclude": ["joined", "note"]},
        ),
        ("anomalies", ["--share", "0.1"], {"share": 0.1}),
        ("embed", ["--dimensions", "3", "--color", "kind"], {"dimensions": 3}),
        ("topics", ["--text", "note", "--k", "2", "--shares"], {"shares": True}),
    ],
)
def test_the_command_gives_what_the_library_does(job, flags, settings, frame, tmp_path):
    frame.write_csv(tmp_path / "rows.csv")
    command = [sys.executable, "-m", "foretell", job, "rows.csv", *flags, "--threads", "1", "-o", "out.parquet"]
    subprocess.run([*command, "--save", "model", "--report", "report.html"], cwd=tmp_path, check=True)
    expected = run(job, tmp_path / "rows.csv", **settings).table
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected)
    assert ft.load(tmp_path / "model").predict(tmp_path / "rows.csv").equals(expected)
