from datetime import date, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from foretell import InputError

HEADER = "date,shop,sales\n"
ROWS = "2020-01-31,North,10.5\n2020-02-29,South,20.25\n2020-03-31,North,30\n2020-04-30,South,40\n"
CLEAN = HEADER + ROWS
EXPECTED = pl.DataFrame(
    {
        "date": [date(2020, 1, 31), date(2020, 2, 29), date(2020, 3, 31), date(2020, 4, 30)],
        "shop": ["North", "South"] * 2,
        "sales": [10.5, 20.25, 30.0, 40.0],
    }
)

DIALECTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "one space": CLEAN.replace(",", " "),
    "runs of spaces": CLEAN.replace(",", "    ").replace("\n", "\n  "),
    "spaces and decimal commas": CLEAN.replace(",", "  ").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted after spaces": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "empty lines at the ends": "\n\n" + CLEAN + "\n,,\n \n",
}
CLUTTER = {
    "title": "Sales by shop\n\n" + CLEAN,
    "title with a comma": "Sales, by shop\n" + CLEAN,
    "padded title": "Sales,,\n2020,,\n,,\n" + CLEAN,
    "dated title": "2020-05-01\n" + CLEAN,
    "export details": "Report,Sales\nExported,2020-05-01\nRows,4\n" + CLEAN,
    "comments": "# made by a program, version 2\n# units: euros\n" + CLEAN,
    "many comments": "# a remark, with a comma, and another\n#\n" * 150 + CLEAN,
    "descriptions": HEADER + "Ticker,A,B\nDate,,\n" + ROWS,
    "remark": CLEAN + "Confidential\n",
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "long title": "A line of the title\n" * 12 + CLEAN,
    "group names": "When,What,\n" + CLEAN,
    "units": HEADER + ",,EUR\n" + ROWS,
    "no units": HEADER + ",,-\n" + ROWS,
    "units in full": HEADER + "(day),(name),(1000 t)\n" + ROWS,
    "rule": HEADER + "----,----,-----\n" + ROWS,
    "empty row": CLEAN.replace("2020-03", "\n,,\n2020-03"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after each row": HEADER + ROWS.replace("\n", ",\n"),
    "total": CLEAN + "Total,,100.75\n",
    "total in another column": CLEAN + ",Grand Total,100.75\n",
    "total on top": HEADER + "Total,,100.75\n" + ROWS,
    "total without a label": CLEAN + ",,100.75\n",
    "subtotal": CLEAN.replace("2020-04", "Q1 total,,60.75\n2020-04"),
    "footnotes": CLEAN + "\nSource: our tills, and the bank\n* provisional\n",
    "footer with more fields": CLEAN + "Note: one, two, three, four\n",
    "count of rows": CLEAN + "\nRows,4\n",
    "repeated header": CLEAN.replace("2020-03", HEADER + "2020-03"),
    "today's quote": HEADER + "10:40,North,5\n" + ROWS,
}


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_a_dialect_gives_the_clean_table(read, text):
    assert_frame_equal(read(text).frame, EXPECTED)


@pytest.mark.parametrize("text", CLUTTER.values(), ids=CLUTTER)
def test_clutter_is_skipped_with_a_note(read, text):
    table = read(text)
    assert_frame_equal(table.frame, EXPECTED)
    assert any(note.startswith("Skipped") for note in table.notes)


@pytest.mark.parametrize("text", CLUTTER.values(), ids=CLUTTER)
def test_clutter_is_skipped_around_a_long_table(read, text):
    more = "".join(f"2019-01-{day:02},Shop {shop},0\n" for day in range(1, 29) for shop in range(10))
    more = more if "\n2020-02-29," in text else ""
    table = read(text.replace("2020-02-29,", more + "2020-02-29,"))
    assert table.frame.filter(pl.col("sales") > 0).equals(EXPECTED)


@pytest.mark.parametrize(
    "top",
    ["", "Sales\n", "Report,Sales\nExported,2020-05-01\n", "Report,Sales\nYear,2020\n\n", "Sales, by month\n\n"],
)
@pytest.mark.parametrize("units", ["", ",units\n", "(month),(EUR)\n"])
def test_two_columns_under_titles(read, top, units):
    frame = read(f"{top}date,sales\n{units}2020-01,1\n2020-02,2\n2020-03,4\nTotal,7\n").frame
    assert frame.columns == ["date", "sales"]
    assert frame["sales"].to_list() == [1, 2, 4]


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        (ROWS, ["column_1", "column_2", "column_3"], 4),
        ("Title\n\n" + ROWS, ["column_1", "column_2", "column_3"], 4),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n4.7,3.2,virginica\n", ["column_1", "column_2", "column_3"], 3),
        ("M,0.4,15\nF,0.5,7\nM,0.3,9\n", ["column_1", "column_2", "column_3"], 3),
        ("2020-01-01;1,5\n2020-01-02;2,5\n", ["column_1", "column_2"], 2),
        ("1\n2\n4\n", ["column_1"], 3),
        ("1,5\n2,7\n3,4\n", ["column_1", "column_2"], 3),
        ("sales\n1,5\n2,7\n3\n", ["sales"], 3),
        ("sales\n1 500\n2 700\n3 100\n", ["sales"], 3),
        ("Units sold\n1\n2\n4\n", ["Units sold"], 3),
        ("Title\n\nsales\n1\n2\n4\n", ["sales"], 3),
        ("text\nOne day, it rained\nNo comma here at all\nRed, green, and blue\nShort, too\n", ["text"], 4),
        ("label,text\ngood,It works\nbad,It broke\n", ["label", "text"], 2),
        ("Reviews\n\nlabel,text\ngood,It works\nbad,It broke\n", ["label", "text"], 2),
        ("shop,2019,2020,2021\nA,1,2,4\nB,5,5,6\n", ["shop", "2019", "2020", "2021"], 2),
        ("shop,2019,2020\nA,1,2\nB,5,5\n", ["shop", "2019", "2020"], 2),
        ("Sales\nshop,2019,2020,2021\nA,1,2,4\nB,5,5,6\nTotal,6,7,10\n", ["shop", "2019", "2020", "2021"], 2),
        ("shop,Jan-19,Feb-19\n101,1,2\n102,5,5\n", ["shop", "Jan-19", "Feb-19"], 2),
        (",2020-01-01,2020-01-02\nA,1,2\n", ["column_1", "2020-01-01", "2020-01-02"], 1),
        ("date,101,205\n2020-01-01,1,2\n2020-01-02,3,4\n", ["date", "101", "205"], 2),
        (",sales\n2020-01-01,1\n2020-01-02,3\n", ["column_1", "sales"], 2),
        (",0\n2020-01-01,1.5\n2020-01-02,3.5\n", ["column_1", "0"], 2),
        ("0,1,2\n0.5,1.5,7\n0.1,9,8\n", ["0", "1", "2"], 2),
        ("date,NA,EU\n2020-01-01,1,2\n2020-01-02,3,4\n", ["date", "NA", "EU"], 2),
        ("x\ty\nfirst\t1.5\t2\nsecond\t3.5\t4\n", ["column_1", "x", "y"], 2),
        ("a,a,b\n1,2,3\n", ["a", "a_2", "b"], 1),
        (",North,,South,\nday,a,b,a,b\n1,1,2,3,4\n2,1,2,3,5\n", ["day", "North a", "North b", "South a", "South b"], 2),
        ('"Sales\n(EUR)",день [1]: x\n1,2\n', ["Sales (EUR)", "день [1]: x"], 1),
        ("date,sales,note\n2020-01-01,1,\n2020-01-02,2,sale\n2020-01-03,3\n", ["date", "sales", "note"], 3),
        ("date,sales\n2020-01-01,1\n2020-01-02,\n2020-01-03,\n", ["date", "sales"], 3),
        ("name,y,z\na,1,2\nb,2,2\n\nc,3,\n", ["name", "y", "z"], 3),
        ("name,y\na,1\nb,2\nsee:,3\n", ["name", "y"], 3),
        ("year,y\n2018,1\n2019,2\n2020,6\nAverage,3\nConfidential\n", ["year", "y"], 3),
        ("shop,a,b\nA,1,2\nB,4,2\nC,1,5\nAll shops,6,9\n", ["shop", "a", "b"], 3),
        ("shop,a,b\nA,1,2\nB,4,2\nC,1,5\nAll Saints,6,8\n", ["shop", "a", "b"], 4),
        (",2019,,2020\nshop,Nov,Dec,Jan\nA,1,2,3\nB,4,2,3\n", ["shop", "2019 Nov", "2019 Dec", "2020 Jan"], 2),
        (",2019,2020,2020\nshop,Q4,Q1,Q2\nA,1,2,3\nB,4,2,3\n", ["shop", "2019 Q4", "2020 Q1", "2020 Q2"], 2),
        ("shop,a,a,b,b\nA,1,2,3,4\nB,4,2,3,5\n", ["shop", "a", "a_2", "b", "b_2"], 2),
        (",Sales,Sales,Sales\nshop,2019,2020,2021\nA,7,2,3\nB,4,2,3\n", ["shop", "2019", "2020", "2021"], 2),
        ("sales\n-\n2\n3\n", ["sales"], 3),
        ("shop,y\nA,1\nB,2\n\nshop,y\nC,3\nD,4\n", ["shop", "y"], 4),
        ("id,tags\n1,a;b\n2,c;d\n3,e;f\n", ["id", "tags"], 3),
        ("id,codes\n1,5;7\n2,3;4\n3,8;1\n", ["id", "codes"], 3),
        ("id,genres\n1,War|Noir|Kids\n2,War|Kids|Drama\n", ["id", "genres"], 2),
        ("id\tcodes\n642\t73;20\n441\t2;84\n", ["id", "codes"], 2),
        ("Sales, 2020\nday;a;b\n01.01.2020;1,5;3,5\n13.01.2020;2,5;4,5\n", ["day", "a", "b"], 2),
        ("name;sales\nSmith, John;1,5\nLi, Wei;2,5\n", ["name", "sales"], 2),
        ("Datum;Umsatz, EUR\n01.01.2020;1,5\n13.01.2020;2,5\n", ["Datum", "Umsatz, EUR"], 2),
        ("# a remark\n#\n# year month level\n" + " 1958  3  315.71\n" * 9, ["year", "month", "level"], 9),
        ("Report of all our sales\nday a b\n" + "2020-01-01  1  2\n" * 9, ["day", "a", "b"], 9),
        ("shop,sales\nA,1\nB,2\nC,\nD,\n", ["shop", "sales"], 4),
        ("shop,year,sales\nA,2019,1\nTotal,2019,1\nA,2020,2\nTotal,2020,2\n", ["shop", "year", "sales"], 4),
    ],
)
def test_names_and_rows(read, text, names, height):
    frame = read(text).frame
    assert (frame.columns, frame.height) == (names, height)


@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize("line", ["2020-01-0{0},{1}", "shop {0},{1}", "{0},{1}", "a,{0},{1}", "{1}"])
def test_a_stray_word_is_never_taken_for_a_header_or_a_footer(read, line, position):
    lines = [line.format(row + 1, "oops" if row == position else 10 * row + 0.5) for row in range(4)]
    table = read("\n".join([",".join(["x", "y", "sales"][-line.count(",") - 1 :]), *lines]))
    assert table.resembles("sales") == "number"
    with pytest.raises(InputError, match=f"'oops' in row {position + 2} of data.csv"):
        table.numbers("sales")


@pytest.mark.parametrize("row", [0, 3])
def test_a_mistyped_date_at_an_edge_is_an_error(read, row):
    lines = ROWS.splitlines()
    lines[row] = "2020-13-45" + lines[row][10:]
    with pytest.raises(InputError, match=f"'2020-13-45' in row {row + 2}"):
        read(HEADER + "\n".join(lines)).times("date")


def test_rows_are_numbered_as_in_the_file(read):
    with pytest.raises(InputError, match="'oops' in row 7 "):
        read("Title\n\n" + CLEAN.replace("\n2020-03", "\n\n2020-03").replace(",30", ",oops")).numbers("sales")


def test_an_empty_row_of_a_single_column_is_a_missing_value(read):
    assert read("sales\n1\n\n3\n\n").frame["sales"].to_list() == [1, None, 3]


@pytest.mark.parametrize("before", [2, 500])
def test_a_row_with_a_field_too_many_is_refused(read, before):
    with pytest.raises(InputError, match=f"Row {before + 2} .* 2 fields.*'2020-01-02,1,234'"):
        read("date,sales\n" + "2020-01-01,5\n" * before + "2020-01-02,1,234\n2020-01-03,7\n")


def test_quotation_marks_inside_a_value(read):
    frame = read('item,sales\n12" pizza,1\n"a, ""b""\nc",2\n9" pizza,3\n').frame
    assert frame.rows() == [('12" pizza', 1), ('a, "b"\nc', 2), ('9" pizza', 3)]


def test_a_quotation_mark_that_is_never_closed_is_refused(read):
    with pytest.raises(InputError, match="never closed"):
        read('item,sales\nx,1\n"y,2\nz,3\nw,4')


def test_ditto_marks_are_an_error_and_print_nothing(read, capfd):
    with pytest.raises(InputError):
        read("a\n" + "1\n" * 300 + '"\n' * 7).numbers("a")
    assert capfd.readouterr().err == ""


def test_spaces_keep_a_date_with_its_time_and_a_name_whole(read):
    assert read("time value\n2020-01-01 10:00 5\n2020-01-01 11:00 6\n").frame.row(0) == (datetime(2020, 1, 1, 10), 5)
    assert read("city      sales\nNew York  5\nParis     6\n").frame.rows() == [("New York", 5), ("Paris", 6)]


def test_spaces_cannot_stand_for_a_missing_value(read):
    with pytest.raises(InputError, match=r"Row 3 .* fewer than 3"):
        read("day  a  b\n1  1  2\n2     3\n3  4  5\n4  4  5\n")


def test_late_rows_that_break_the_first_rows_promise(read):
    table = read("date,code,sales\n" + "2020-01-01,100,1.5\n" * 300 + "2020-01-02 10:00,007,NA\n")
    assert table.frame.row(-1) == (datetime(2020, 1, 2, 10), "007", None)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "----,-----,------\n" + ROWS,
        HEADER + "===============\n" + ROWS + "===============\n",
        (HEADER + "-----+----+-----\n" + ROWS + "(4 rows)\n").replace(",", " | "),
        (HEADER + ":---,---,---:\n" + ROWS).replace(",", "|"),
        (HEADER + "----,----,-----\n" + ROWS + "\n(4 rows affected by it)\n").replace(",", "  "),
        HEADER + "TS,,EUR\n,,Avg\n" + ROWS,
        "Price,shop,sales\nTicker,A,A\ndate,,\n" + ROWS,
    ],
)
def test_lines_and_labels_under_the_header_do_not_name_the_columns(read, content):
    assert_frame_equal(read(content).frame, EXPECTED)


def test_the_labels_of_a_pivot_table_are_filled_down(read):
    table = read("shop,year,month,sold\nA,2020,Jan,1\n,,Feb,2\n,2021,Jan,3\n,,Feb,4\nB,2020,Jan,5\n,,Feb,6\n")
    assert table.frame["shop"].to_list() == list("AAAABB")
    assert table.frame["year"].to_list() == [2020, 2020, 2021, 2021, 2020, 2020]


def test_a_sparse_first_column_is_not_filled_down(read):
    rows = [f"{'sale' * (day % 4 == 1)},2020-01-{day:02},{day}" for day in range(1, 21)]
    assert read("\n".join(["promotion,date,sold", *rows])).frame["promotion"].count() == 5


def test_a_year_and_a_number_are_a_week_where_the_name_says_so(read):
    assert read("week,sold\n2020-52,1\n2020-53,2\n2021-01,3\n").times("week")[-1] == date(2021, 1, 4)
