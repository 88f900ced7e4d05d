"""The settings that override how a file is read."""

from dataclasses import dataclass

from foretell.errors import InputError, subject

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_SEPARATOR_NAMES |= {"whitespace": " ", "\\s+": " "}


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the data when left out."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    date_order: str | None = None  # "dmy" or "mdy", as an earlier table settled it, for dates that allow both

    def __post_init__(self) -> None:
        if self.separator in _SEPARATOR_NAMES:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES[self.separator])
        if self.separator is not None and not _can_separate(self.separator):
            raise InputError(
                f"{subject('separator')} is {self.separator!r}. Give one character, such as ';', or tab or space."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{subject('decimal')} is {self.decimal!r}. Give '.' or ','.")
        if self.date_format is not None and not (isinstance(self.date_format, str) and self.date_format):
            raise InputError(f'{subject("date_format")} is {self.date_format!r}. Give a format such as "%d.%m.%Y".')
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"{subject('encoding')} is {self.encoding!r}. Give a name such as utf-8 or cp1252."
                ) from None


def _can_separate(separator: object) -> bool:
    return isinstance(separator, str) and len(separator) == 1 and separator.isascii() and separator not in '"\r\n'
