"""`foretell predict`"""

from typing import Annotated, Any

from typer import Argument

import foretell
from foretell.cli.forecast import Future
from foretell.cli.options import Texts, job, text_option
from foretell.errors import InputError


@job(without=("seed",))
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A file written by --save.")],
    file: Annotated[str | None, Argument(metavar="FILE", help="New rows, or - for standard input.")] = None,
    future: Future = None,
    trusted: Annotated[
        Texts, text_option("Types that your own estimator is built from, or a pretrained model's source.", "NAME...")
    ] = None,
    **common: Any,
) -> Any:
    """Apply a saved model to new rows.

    A saved forecast takes FILE as the latest rows of its history and forecasts on from them, with no new search.
    If FILE holds only drivers, or --future is given alone, the answer is what those drivers would bring.
    """
    saved = foretell.load(model, trusted or ())
    if saved.kind == "forecast":
        if file is not None:
            return saved.update(file, future=future, **common)
        return saved if future is None else saved.predict(future=future, **common)
    if future is not None:
        raise InputError(f"--future is for forecasts, and {model} was saved by `foretell {saved.kind}`. Leave it out.")
    if file is None:
        raise InputError(f"There are no rows to apply {model} to. Give their file: foretell predict {model} FILE")
    del common["progress"]
    return saved.apply(file, **common)
