"""Public files as they were saved, against plain parses that are told each file's conventions."""

import csv
from datetime import date, datetime

import fastexcel
import pytest

from foretell.table.reading import ReadOptions, read_table

ISO_DAY, ISO_TIME = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S"
# Encoding, separator, decimal mark, format of the first column, and the number of lines before the data.
FILES = {
    "as-saved/AAPL.csv": ("ascii", ",", ".", ISO_DAY, 1),
    "as-saved/amur_election_cp1251.csv": ("cp1251", ";", ".", None, 1),
    "as-saved/bare_cr.csv": ("ascii", ",", ".", ISO_DAY, 1),
    "as-saved/covid_cases.csv": ("ascii", ",", ".", None, 1),
    "as-saved/eurostat_unemployment.csv": ("cp1252", ",", ",", "%YM%m", 1),
    "as-saved/jena_climate_mini.csv": ("ascii", ",", ".", "%d.%m.%Y %H:%M:%S", 1),
    "as-saved/montreal_bikes.csv": ("cp1252", ";", ".", "%d/%m/%Y", 1),
    "as-saved/russian_wages.csv": ("ascii", ";", ".", "%d.%m.%Y", 1),
    "as-saved/sber_quotes.csv": ("cp866", ";", ",", "%d.%m.%Y", 2),
    "as-saved/world_bank_population.csv": ("utf-8-sig", ",", ".", None, 5),
    "classic/AirPassengers.csv": ("ascii", ",", ".", "%Y-%m", 1),
    "classic/abalone.csv": ("ascii", ",", ".", None, 1),
    "classic/flights.csv": ("ascii", ",", ".", None, 1),
    "classic/housing.data": ("ascii", " ", ".", None, 0),
    "classic/iris.csv": ("ascii", ",", ".", None, 1),
    "series/ambient_temperature_system_failure.csv": ("ascii", ",", ".", ISO_TIME, 1),
    "series/australia_tourism.csv": ("utf-8", ",", ".", ISO_DAY, 1),
    "series/beijing_weather.csv": ("ascii", ",", ".", None, 1),
    "series/bike_rentals.csv": ("ascii", ",", ".", None, 1),
    "series/machine_temperature_system_failure.csv": ("ascii", ",", ".", ISO_TIME, 1),
    "series/nyc_taxi.csv": ("ascii", ",", ".", ISO_TIME, 1),
    "series/page_views.csv": ("ascii", ",", ".", ISO_DAY, 1),
    "series/pedestrians.csv": ("ascii", ",", ".", ISO_DAY, 1),
    "series/retail_sales.csv": ("ascii", ",", ".", ISO_DAY, 1),
    "series/yosemite_temperature.csv": ("ascii", ",", ".", ISO_TIME, 1),
    "topics/russian_sentences.tsv": ("utf-8", "\t", ".", None, 1),
}


def plain_value(cell, decimal):
    if cell in ("", "NA", "NaN", ":", "-"):
        return None
    try:
        return float("".join(cell.split()).replace(".", "").replace(",", ".") if decimal == "," else cell)
    except ValueError:
        return cell.strip()


@pytest.mark.parametrize("name", FILES)
def test_every_cell_of_a_text_file(shared_data, name):
    encoding, separator, decimal, form, skipped = FILES[name]
    lines = (shared_data / name).read_text(encoding).splitlines()[skipped:]
    raw = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
    frame = read_table(shared_data / name).frame
    assert frame.height == len(raw)
    for position, column in enumerate(frame):
        cells = [row[position] if position < len(row) else "" for row in raw]
        if position == 0 and form:
            times = [datetime.strptime(cell, form) for cell in cells]
            assert column.to_list() == [time if "%H" in form else time.date() for time in times]
        else:
            values = [str(value) if isinstance(value, date) else value for value in column]
            assert values == [plain_value(cell, decimal) for cell in cells], column.name


@pytest.mark.parametrize(
    ("name", "sheet", "given", "skipped", "first"),
    [
        ("abs_livestock.xls", "Data1", False, 10, date(1976, 7, 1)),
        ("Residential_Energy_Consumption.xlsx", "Monthly Data", True, 1, date(1973, 1, 1)),
        ("Residential_Energy_Consumption.xlsx", "Annual Data", True, 12, 1949),
    ],
)
def test_every_number_of_a_workbook(shared_data, name, sheet, given, skipped, first):
    path = shared_data / "as-saved" / name
    raw = fastexcel.read_excel(path).load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    frame = read_table(path, ReadOptions(sheet=sheet if given else None)).frame
    assert frame[0, 0] == first
    assert frame[:, 1:].rows() == raw[skipped:, 1:].rows()
