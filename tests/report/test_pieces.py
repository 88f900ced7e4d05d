import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from browser import open_report
from hypothesis import given
from hypothesis import strategies as st

from foretell import InputError, words
from foretell.notes import warning
from foretell.report import charts
from foretell.report.blocks import Beside, Bullets, Figure, Grid, Listing, Prose, Section, Summary, charts_in
from foretell.results import Result

HOSTILE = "</script><b>x</b><img src=x onerror=alert(1)>&lt;[red]"
ESCAPE = "\x1b[2J\x9b"


@warning
def told(text):
    return text


class Example(Result):
    def __init__(self, blocks, name="Example"):
        self.blocks, self.name, self.notes = blocks, name, [told(name)]

    def summary(self):
        name = self.name
        return Summary(name, name, [Figure(name, "1", name)], [Grid(pl.DataFrame({name: [name]}), name)], name)

    def sections(self):
        return [Section(self.name, self.blocks, self.name)]


def every_chart(name):
    x, titles = np.arange(5.0), {"title": name, "caption": name, "x_title": name, "y_title": name}
    return [
        charts.chart(charts.line(x, x, name), charts.band(x, x - 1, x + 1, "band"), **titles),
        charts.chart(charts.contour(x, x, np.eye(5)), charts.scatter(x, x, name, shade=x, labels=[name] * 5)),
        charts.chart(charts.bars([name, "007"], [1, 2]), **titles),
        charts.chart(charts.histogram(x, name)),
        charts.chart(charts.heatmap(np.eye(2), [name, "b"], [name, "b"])),
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234.56, "1,235"), (12.345, "12.3"), (0.012345, "0.0123"), (-0.0, "0"), (1.5e18, "1.5e+18"), (np.nan, "–")],
)
def test_numbers_are_written_for_people(value, text):
    assert words.number(value) == text


def test_a_column_keeps_its_decimals_and_shows_small_differences():
    assert words.cells(pl.Series([9.876, 12.0, 105.55, None])) == ["9.9", "12.0", "105.5", "–"]
    assert words.cells(pl.Series([1013.21, 1013.44])) == ["1,013.21", "1,013.44"]
    assert words.cells(pl.Series([0.01, 0.11, 0.0])) == ["0.01", "0.11", "0.00"]
    assert words.cells(pl.Series([-0.078, 0.46, 0.2]), as_percent=True) == ["-8%", "+46%", "+20%"]
    assert words.cells(pl.Series([2024, 2025])) == ["2024", "2025"]


@given(st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), min_size=1, max_size=300), st.integers(4, 40))
def test_a_thinned_line_keeps_its_extremes(values, most):
    drawn = charts.line(np.arange(len(values)), values, most=most)
    assert len(drawn["x"]) <= most + 2
    json.dumps(drawn, allow_nan=False)
    if not np.isnan(values).all():
        kept = np.array(values)[drawn["x"]]
        assert (np.nanmin(kept), np.nanmax(kept)) == (np.nanmin(values), np.nanmax(values))


def test_points_keep_small_differences_and_the_local_clock():
    times = pl.Series([datetime(2024, 7, 1, 9), datetime(2024, 7, 1, 10)]).dt.replace_time_zone("Asia/Tokyo")
    drawn = charts.line(times, [1e9 + 0.25, 1e9 + 0.5])
    assert (drawn["x"], drawn["y"]) == (["2024-07-01T09:00", "2024-07-01T10:00"], [1e9 + 0.25, 1e9 + 0.5])


@pytest.mark.parametrize("values", [[], [np.nan], [5.0] * 3, [1e20] * 3, [1e-12, 3e-12, np.inf]])
def test_a_histogram_counts_every_finite_value(values):
    assert sum(charts.histogram(values)["y"]) == np.isfinite(values).sum()


def test_every_chart_is_valid_plotly():
    for chart in charts_in(every_chart("name")):
        assert len(Example([chart]).plot().data) == len(chart.traces)


def test_users_text_stays_text_in_a_terminal_and_a_notebook():
    result = Example([], HOSTILE + ESCAPE)
    assert HOSTILE in repr(result)
    assert not {"\x1b", "\x9b"} & set(repr(result))
    assert "<img" not in result._repr_html_() and "&lt;img" in result._repr_html_()


def test_users_text_stays_text_in_the_page_and_its_charts(tmp_path):
    frame = pl.DataFrame({HOSTILE: [HOSTILE]})
    listing = Listing(frame, HOSTILE, {0: every_chart(HOSTILE)[:1]})
    blocks = [Prose(HOSTILE), Bullets([HOSTILE]), Grid(frame, HOSTILE), Beside(every_chart(HOSTILE)), listing]
    with open_report(Example(blocks, HOSTILE).report(tmp_path / "report.html")) as page:
        assert page.title() == page.inner_text("h1") == page.inner_text(".listing td") == HOSTILE
        assert page.locator(".legendtext").first.text_content() == HOSTILE
        assert page.locator(".xtitle").first.text_content() == HOSTILE
        ticks = page.locator(".ytick").all_text_contents()
        assert any(tick.startswith(HOSTILE[:30]) for tick in ticks) and "007" in ticks
        assert page.locator("main img, main b").count() == 0


def test_no_input_makes_a_report_too_big_to_send(tmp_path):
    random = np.random.default_rng(0)
    heavy = charts.chart(*(charts.line(np.arange(2000), random.random(2000)) for _ in range(10)))
    names = pl.DataFrame({"name": [f"{row}" + "<語" * 100 for row in range(30_000)]})
    listing = Listing(names, details={row: [heavy] for row in range(100)})
    result = Example([])
    result.sections = lambda: [Section("List", [listing]), *[Section("Charts", [heavy] * 8)] * 6]
    result.notes = [told("<" * 10_000)] * 1000
    page = result.report(tmp_path / "report.html").read_bytes()
    assert len(page) < 15_000_000
    assert b"of 30,000 rows are listed" in page and b"left out, to keep the report small" in page


def test_a_report_never_replaces_its_input(tmp_path):
    source, link = tmp_path / "sales.csv", tmp_path / "link.html"
    source.write_text("kept")
    link.symlink_to(source)
    result = Example([])
    result.inputs = [source]
    for path in (source, link):
        with pytest.raises(InputError, match="overwrite the input"):
            result.report(path)
    assert source.read_text() == "kept"
