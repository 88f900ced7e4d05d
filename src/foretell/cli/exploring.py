"""The options that the exploring commands share."""

from typing import Annotated

from typer import Option

from foretell.cli.options import text_option

Columns = Annotated[list[str] | None, text_option("Use only these columns.", "COLUMN...")]
Exclude = Annotated[list[str] | None, text_option("Leave these columns out.", "COLUMN...")]
Scale = Annotated[bool, Option("--scale/--no-scale", help="Give every number the same spread, whatever its units.")]
