"""The commands. Each declares its arguments and help, and `@job` calls the library's function of the same name."""

from pathlib import PurePath
from typing import Annotated, Any

from typer import Argument, Option

import foretell
from foretell.cli.options import READING, Texts, job, parsed, text_option
from foretell.errors import InputError, require_choice

File = Annotated[
    str,
    Argument(metavar="FILE", help="A CSV, text, JSON, Excel or Parquet file, an s3:// URL, or - for standard input."),
]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Stop trying models after about this long.")]
Future = Annotated[str | None, text_option("A table of the drivers known ahead, such as prices.", "FILE")]
Attributes = Annotated[str | None, text_option("A table of facts per series, which may name new ones.", "FILE")]
Scheduler = Annotated[str | None, text_option("Run on a Dask cluster; -o names a folder.", "ADDRESS")]
Columns = Annotated[Texts, text_option("Use only these columns.", "COLUMN...")]
Exclude = Annotated[Texts, text_option("Leave these columns out.", "COLUMN...")]
Scale = Annotated[bool, Option("--scale/--no-scale", help="Give every number the same spread, whatever its units.")]
Components = Annotated[str | None, text_option("Write a forecast's trend, seasons and drivers' parts.", "FILE")]
Backtest = Annotated[str | None, text_option("Write every held-out forecast beside what happened.", "FILE")]
SeriesFile = Annotated[str | None, text_option("Write each series' status, errors and warnings.", "FILE")]

_FORECAST_TABLES = ("components", "backtest", "series")
_MODELS = "linear, ridge, polynomial, sgd, gradient_descent, ransac, knn, forest, boosted, neural, gaussian_process"


@job(tables=_FORECAST_TABLES)
def forecast(
    file: File,
    horizon: Annotated[int | None, text_option("How many steps ahead. By default, to suit the frequency.", "N")] = None,
    time: Annotated[Texts, text_option("The time column, or several such as year and month.", "COLUMN...")] = None,
    target: Annotated[Texts, text_option("The column or columns to forecast.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("The columns that tell series apart.", "COLUMN...")] = None,
    freq: Annotated[str | None, text_option("Regroup rows by hour, day, week, month, ...", "STEP")] = None,
    aggregate: Annotated[str | None, text_option("How to regroup: sum, mean or last.", "HOW")] = None,
    missing: Annotated[str | None, text_option("What an absent date means: unknown or zero.", "MEANING")] = None,
    rolling: Annotated[int | None, text_option("Forecast the mean of the last N steps.", "N")] = None,
    ignore: Annotated[Texts, text_option("Take as unknown: 2020-03..2020-06, a date, or a file.", "PERIOD...")] = None,
    trust_end: Annotated[bool, Option("--trust-end", help="Take the last values at face value.")] = False,
    quantiles: Annotated[Texts, text_option("By default, 0.1 0.5 0.9.", "LEVEL...")] = None,
    bounds: Annotated[Texts, text_option("The least and greatest value; `none` for no limit.", "LOW HIGH")] = None,
    models: Annotated[Texts, text_option("Use only these, such as ets theta.", "MODEL...")] = None,
    preset: Annotated[str, text_option("Which models to try: fast, default or best.")] = "default",
    future: Future = None,
    past: Annotated[Texts, text_option("Drivers known only up to now, such as weather.", "COLUMN...")] = None,
    holidays: Annotated[Texts, text_option("Countries or regions (US, DE-BY), or files of events.", "CODE...")] = None,
    attributes: Attributes = None,
    hierarchy: Annotated[bool, Option("--hierarchy", help="Also forecast totals over --by, adding up.")] = False,
    windows: Annotated[int | None, text_option("How many cutoffs to backtest.", "N")] = None,
    cutoffs: Annotated[Texts, text_option("The backtest's own dates: the last that each fit sees.", "DATE...")] = None,
    window_length: Annotated[int | None, text_option("Fit on the last N steps. By default, up to 20,000.", "N")] = None,
    time_limit: TimeLimit = None,
    scheduler: Scheduler = None,
    components: Components = None,
    backtest: Backtest = None,
    series: SeriesFile = None,
) -> None:
    """Forecast one series or many, with a backtest.

    Columns and settings that are left out are inferred, and the notes say how. Without -o, a terminal gets a summary
    and a pipe gets CSV.
    """


@job()
def fit(
    file: File,
    target: Annotated[str | None, text_option("The column to predict.", "COLUMN")] = None,
    time: Annotated[Texts, text_option("Check on rows later than those learned from.", "COLUMN...")] = None,
    group: Annotated[Texts, text_option("Check on groups not learned from.", "COLUMN...")] = None,
    task: Annotated[str | None, text_option("regression or classification.", "TASK")] = None,
    models: Annotated[Texts, text_option(f"Stack these: {_MODELS}.", "NAME...")] = None,
    search: Annotated[
        Texts, text_option("Settings to try, such as n_neighbors=3,5,10, or a grid in JSON.", "GRID...")
    ] = None,
    split: Annotated[float | None, text_option("The number of folds, or a share to hold out.", "N")] = None,
    weight: Annotated[str | None, text_option("A column of row weights.", "COLUMN")] = None,
    costs: Annotated[Texts, text_option("The cost of missing a class; others cost 1.", "CLASS=COST...")] = None,
    combiner: Annotated[str | None, text_option("A model to combine the others. By default, a weighted mean.")] = None,
    trust_values: Annotated[bool, Option("--trust-values", help="Keep codes such as -9999, and wild targets.")] = False,
    select: Annotated[int | None, text_option("Keep only this many columns.", "N")] = None,
    select_by: Annotated[
        str, text_option("mutual_info (the default), forest, linear or correlation.", "METHOD")
    ] = "mutual_info",
    columns: Annotated[Texts, text_option("Predict from these columns only.", "COLUMN...")] = None,
    exclude: Annotated[Texts, text_option("Do not predict from these columns.", "COLUMN...")] = None,
    quantiles: Annotated[Texts, text_option("Quantiles to predict. By default, 0.1 0.9.", "LEVEL...")] = None,
    time_limit: TimeLimit = None,
) -> None:
    """Learn to predict one column from the others.

    The table that -o writes is the leaderboard. For new rows, --save the model and give it to `foretell predict`.
    """


def _predict(
    model: str, file: str | None, future: str | None, trusted: Texts, explain: bool, update: bool, **common: Any
) -> Any:
    saved, scheduler = foretell.load(model, trusted or ()), common.pop("scheduler")
    if bool(scheduler) != saved.kind.endswith("--scheduler"):
        raise InputError(
            f"{model} was saved by `foretell {saved.kind}`. {'Leave out' if scheduler else 'Give'} --scheduler."
        )
    if explain and saved.kind != "fit":
        raise InputError(
            f"--explain is for `foretell fit`, and {model} was saved by `foretell {saved.kind}`. Leave it out."
        )
    if (attributes := common.pop("attributes")) is not None and (saved.kind != "forecast" or file is None):
        raise InputError("--attributes goes with a saved forecast and a FILE of its latest rows. Leave it out.")
    if (horizon := common.pop("horizon")) is not None and (saved.kind != "forecast" or file is None):
        raise InputError("--horizon goes with a forecast saved on one machine and a FILE of new rows. Leave it out.")
    if scheduler and file is not None:
        return saved.update(file, future, client=scheduler, **common)
    if saved.kind == "forecast":
        if file is not None:
            return saved.update(file, future=future, horizon=horizon, attributes=attributes, **common)
        return saved if future is None else saved.predict(future=future, **common)
    if future is not None:
        raise InputError(f"--future is for forecasts, and {model} was saved by `foretell {saved.kind}`. Leave it out.")
    if file is None:
        raise InputError(f"There are no rows to apply {model} to. Give their file: foretell predict {model} FILE")
    del common["progress"]
    if update and saved.kind != "anomalies":
        raise InputError(f"--update is for series, and {model} was saved by `foretell {saved.kind}`. Leave it out.")
    if update:
        return saved.update(file, **common)
    return saved.apply(file, explain=explain, **common)


@job(_predict, without=("seed",), tables=_FORECAST_TABLES)
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A file written by --save.")],
    file: Annotated[str | None, Argument(metavar="FILE", help="New rows, or - for standard input.")] = None,
    horizon: Annotated[
        int | None, text_option("How many steps a forecast goes on. By default, as before.", "N")
    ] = None,
    future: Future = None,
    attributes: Attributes = None,
    explain: Annotated[bool, Option("--explain", help="Add each column's share in a prediction from `fit`.")] = False,
    update: Annotated[bool, Option("--update", help="For anomalies in series, learn from the new rows too.")] = False,
    scheduler: Scheduler = None,
    trusted: Annotated[
        Texts, text_option("Types that your own estimator is built from, or a pretrained model's source.", "NAME...")
    ] = None,
    components: Components = None,
    backtest: Backtest = None,
    series: SeriesFile = None,
) -> None:
    """Apply a saved model to new rows.

    A saved forecast takes FILE as the latest rows of its history and forecasts on from them, with no new search.
    If FILE holds only drivers, or --future is given alone, the answer is what those drivers would bring.
    """


def _total(model: str, trusted: Texts, paths: int | None, above: str | None, progress: bool, **asked: Any) -> Any:
    from foretell.forecasting.result import ForecastResult
    from foretell.forecasting.totals.tables import ForecastTable, paths_table, total_table

    saved = foretell.load(model, trusted or ())
    if not isinstance(saved, ForecastResult):
        raise InputError(f"{model} was saved by `foretell {saved.kind}`. Give a file saved by `foretell forecast`.")
    asked = {name: value for name, value in parsed(asked | {"above": above}).items() if value not in (None, [])}
    if paths is not None and any(value is not False for value in asked.values()):
        raise InputError("--paths writes every step of every series, and takes no option of a total. Give it alone.")
    forecast = saved._forecast
    table = total_table(forecast, **asked) if paths is None else paths_table(forecast, paths, forecast.options.seed)
    title = "Totals" if paths is None else "Sample paths"
    return ForecastTable(title, forecast.given.as_written(table), bool(asked.get("to_date")))


@job(_total, without=("save", "seed", "threads", *READING))
def total(
    model: Annotated[str, Argument(metavar="SAVED", help="A forecast written by --save.")],
    over: Annotated[Texts, text_option("Add up over time (the default), series or both.", "WHAT...")] = None,
    by: Annotated[Texts, text_option("With --over series, keep these groups apart.", "COLUMN...")] = None,
    per: Annotated[str | None, text_option("A row per week, month, quarter or year.", "PERIOD")] = None,
    year_start: Annotated[int | None, text_option("The month in which the fiscal year starts.", "N")] = None,
    to_date: Annotated[bool, Option("--to-date", help="Add the actual values of the period under way.")] = False,
    steps: Annotated[int | None, text_option("Only the first N steps, such as a lead time.", "N")] = None,
    quantiles: Annotated[Texts, text_option("Other levels, such as a service level of 0.95.", "LEVEL...")] = None,
    above: Annotated[str | None, text_option("Give the chance of passing this number or budget.", "N|FILE")] = None,
    paths: Annotated[int | None, text_option("Write N sample paths in place of totals.", "N")] = None,
    trusted: Annotated[Texts, text_option("As for `foretell predict`.", "NAME...")] = None,
) -> None:
    """Add a saved forecast up, with quantiles that hold for the sums.

    Gives quarters, the year's landing, the chance of passing a budget, or the stock for a lead time.
    """


def _evaluate(files: list[str], detail: str | None, trusted: Texts, progress: bool, **stated: Any) -> Any:
    *forecasts, actuals = files
    if forecasts:
        stems = [PurePath(file).stem for file in forecasts]
        named = dict(zip(stems if len(set(stems)) == len(stems) else forecasts, forecasts, strict=True))
        found = foretell.evaluate(named if len(forecasts) > 1 else forecasts[0], actuals, trusted=trusted, **stated)
    else:
        from foretell.evaluating import opened

        if (found := getattr(opened(actuals, trusted), "track_record", None)) is None:
            raise InputError(
                f"{actuals} has no track record. Give the actual values too: foretell evaluate FILE ACTUALS"
            )
    if detail is not None:
        require_choice("detail", detail, found.details)
    found.detail = detail
    return found


@job(_evaluate, without=("save", "seed", "threads"))
def evaluate(
    files: Annotated[
        list[str], Argument(metavar="FORECAST... ACTUALS", help="Saved models or tables, and last, what happened.")
    ],
    time: Annotated[Texts, text_option("The actuals' time column.", "COLUMN...")] = None,
    target: Annotated[Texts, text_option("The column of actual values.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("The columns that tell series apart.", "COLUMN...")] = None,
    columns: Annotated[Texts, text_option("The columns that hold forecasts, if not `forecast`.", "COLUMN...")] = None,
    aggregate: Annotated[str | None, text_option("How to combine finer actuals: sum, mean or last.", "HOW")] = None,
    detail: Annotated[
        str | None, text_option("Write a row per series, step, row or (for `fit`) column.", "UNIT")
    ] = None,
    trusted: Annotated[Texts, text_option("As for `foretell predict`.", "NAME...")] = None,
) -> None:
    """Score forecasts, or a model from `fit`, against what happened.

    Several forecasts are compared on the rows that all have. A saved forecast alone gives its track record: how the
    forecasts that its updates replaced have done.
    """


@job(without=("save",))
def inspect(
    file: File,
    time: Annotated[Texts, text_option("The time column, or several such as year and month.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("The columns that tell series apart.", "COLUMN...")] = None,
) -> None:
    """Show how a file is read, and what in it is suspect.

    Gives each column's kind, the gaps, duplicates and suspect values, and the strongest correlations. Without -o, a
    terminal gets a summary and a pipe gets a CSV row for each column.
    """


@job()
def cluster(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="auto, kmeans, dbscan or hdbscan.")] = "auto",
    k: Annotated[int | None, text_option("How many clusters. By default, chosen.", "N")] = None,
    eps: Annotated[float | None, text_option("DBSCAN's radius. By default, suggested.", "DISTANCE")] = None,
    min_size: Annotated[int | None, text_option("The fewest rows in a cluster of HDBSCAN.", "N")] = None,
    neighbours: Annotated[int, Option(metavar="N", help="Rows that make a dense place, for DBSCAN and HDBSCAN.")] = 5,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean, cosine or manhattan.")] = "euclidean",
    scale: Scale = True,
    columns: Columns = None,
    exclude: Exclude = None,
) -> None:
    """Find groups of like rows, and describe each.

    Adds the column `cluster`, where 0 is the largest and -1 is noise. The answer may be that there are no clusters.
    """


@job()
def anomalies(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="auto, isolation_forest or lof.")] = "auto",
    time: Annotated[Texts, text_option("Judge values against their trend and seasons.", "COLUMN...")] = None,
    target: Annotated[Texts, text_option("With --time, the values to judge.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("With --time, the columns that tell series apart.", "COLUMN...")] = None,
    share: Annotated[float | None, text_option("Flag this share of the rows, such as 0.01.", "SHARE")] = None,
    neighbours: Annotated[int | None, text_option("Compare each row with this many, by lof.", "N")] = None,
    holidays: Annotated[Texts, text_option("With --time, name these places' holidays (US, DE-BY).", "CODE...")] = None,
    columns: Columns = None,
    exclude: Exclude = None,
) -> None:
    """Find the rows that do not fit, and say why.

    Adds `anomaly_score`, `is_anomaly` and `reason`. The threshold comes from the data, so a clean table has about none.
    """


@job()
def embed(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help="pca, or umap if that extra is installed.")] = "pca",
    dimensions: Annotated[int, Option(metavar="N", help="How many columns to add.")] = 2,
    color: Annotated[str | None, text_option("The column that colours the report's map.", "COLUMN")] = None,
    scale: Scale = True,
    columns: Columns = None,
    exclude: Exclude = None,
) -> None:
    """Map the rows in a few dimensions, with like rows close together.

    Adds `dim1`, `dim2` and so on.
    """


@job()
def topics(
    file: File,
    text: Annotated[str | None, text_option("The column of texts. By default, inferred.", "COLUMN")] = None,
    k: Annotated[int | None, text_option("How many topics. By default, chosen.", "N")] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto or lda.")] = "auto",
    language: Annotated[Texts, text_option("Such as en or russian. By default, detected.", "NAME...")] = None,
    stop_words: Annotated[Texts, text_option("Further words to leave out, in all their forms.", "WORD...")] = None,
    shares: Annotated[bool, Option("--shares", help="Also add each text's share of every topic.")] = False,
    columns: Columns = None,
) -> None:
    """Find what a column of texts is about.

    Adds the column `topic`. The summary and the report show each topic's words.
    """
