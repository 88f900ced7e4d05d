import polars as pl
import pytest

from foretell import InputError


def column(read, cells, separator=";", **options):
    rows = "".join(f'2020-01-{day:02}{separator}"{cell}"\n' for day, cell in enumerate(cells, start=1))
    return read(f"date{separator}value\n{rows}", **options)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234", "1.234.567,25"], [1.5, 1234, 1234567.25]),
        (["1.5", "1,234", "1,234,567.25"], [1.5, 1234, 1234567.25]),
        (["1 234,5", "1\u00a0234", "1\u202f234\u202f567"], [1234.5, 1234, 1234567]),
        (["1'234.5", "1’234"], [1234.5, 1234]),
        (["12,34,567.5", "1,000"], [1234567.5, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,234.50", "-$5", "$-5", "($7)", "$ (7)", "$ -"], [1234.5, -5, -5, -7, -7, 0]),
        (["12,50 €", "1.000,00 €", "3"], [12.5, 1000, 3]),
        (["EUR 5", "EUR 7"], [5, 7]),
        (["R$ 5,5", "R$ 7"], [5.5, 7]),
        (["12.5%", "-3 %"], [12.5, -3]),
        (["12 kg", "15 kg", "7"], [12, 15, 7]),
        (["−5", "5-", "+5", "１２"], [-5, -5, 5, 12]),
        (["1e3", "1.5E-2", ".5", "5."], [1000, 0.015, 0.5, 5]),
        (["1,5E+03", "2"], [1500, 2]),
        (["1", "NA", "-", "#N/A", "", "n/a", "NaN", ":", "Not Available", "2"], [1, *[None] * 8, 2]),
    ],
)
def test_a_column_is_read_under_one_convention(read, cells, expected):
    table = column(read, cells)
    assert table.frame["value"].to_list() == expected
    assert table.numbers("value").dtype == pl.Float64


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 2", "3"], "'about 2' in row 3"),
        (["1", "2 boxes", "3"], "'2 boxes' in row 3"),
        (["1,5", "2.5", "3,5"], "'2.5' in row 3.*decimal mark"),
        (["$1", "€2"], "'€2' in row 3.*one unit"),
        (["1.5", "inf"], "'inf' in row 3"),
        (["1", "1,2,3"], "'1,2,3' in row 3"),
        (["1", "(2"], r"'\(2' in row 3"),
        (["1 Jan", "2 Jan"], "'1 Jan' in row 2"),
    ],
)
def test_a_bad_cell_is_named(read, cells, message):
    with pytest.raises(InputError, match=message):
        column(read, cells).numbers("value")


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["14.847", "7.596"], ";"), (["14.847", "7.596"], ","), (["1,234", "2,345"], "\t"), (["1.234", "1,234"], ";")],
)
def test_an_ambiguous_column_names_the_option(read, cells, separator):
    with pytest.raises(InputError, match="decimal="):
        column(read, cells, separator).numbers("value")


@pytest.mark.parametrize(("decimal", "expected"), [(",", [14847, 7596]), (".", [14.847, 7.596])])
def test_the_option_settles_it(read, decimal, expected):
    assert column(read, ["14.847", "7.596"], decimal=decimal).frame["value"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,1.234\n2,2.345\n", 1.234),
        ("a\tb\n1\t1.234\n2\t2.345\n", 1.234),
        ('a,b\n1,"1,234"\n2,"2,345"\n', 1234),
        ("a;b\n1;1,234\n2;2,345\n", 1.234),
        ("a;b\n1,5;1.234\n2;2.345\n", 1234),
        ("a;b\n1.5;1.234\n2;2.345\n", 1.234),
        ("a;b\n1.5;1,234\n2;2,345\n", 1234),
    ],
)
def test_the_other_columns_or_the_separator_settle_it(read, text, expected):
    assert read(text).frame["b"][0] == expected


def test_points_that_appear_only_from_a_thousand_up_are_not_taken_for_decimals(read):
    with pytest.raises(InputError, match="decimal="):
        read("a\tb\n1\t987\n2\t1.020\n3\t1.155\n4\t1.300\n").numbers("b")


def test_names_stay_as_written(read):
    table = read("code,region,shop,sales\n007,NA,1,1\n010,EU,NA,NA\n120,NA,1.0,3\n", text_columns=["shop"])
    assert table.frame.rows() == [("007", "NA", "1", 1), ("010", "EU", "NA", None), ("120", "NA", "1.0", 3)]
    assert table.resembles("code") == "text"
    assert table.numbers("code").to_list() == [7, 10, 120]


def test_long_identifiers_lose_no_digit(read):
    frame = read("a,b\n9007199254740993,12345678901234567890123\n1,2\n").frame
    assert frame.row(0) == (9007199254740993, "12345678901234567890123")


def test_truth_values(read):
    assert read("a,b\nTRUE,1\nfalse,2\nNA,3\n").frame["a"].to_list() == [True, False, None]
