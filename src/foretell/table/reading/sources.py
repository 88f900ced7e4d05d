"""From a path to its content, within the limits on size: bytes unpacked and in UTF-8."""

import codecs
import io
import re
import sys
import zipfile
import zlib
from contextlib import nullcontext
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import IO

import chardet

from foretell.errors import InputError, option
from foretell.table.reading.options import ReadOptions
from foretell.words import listing

# Past these sizes a job would run out of memory, so it is refused before it starts.
MOST_BYTES = 2 * 1024**3
MOST_LINE_CHARACTERS = 10_000_000
MOST_COLUMNS = 50_000
MOST_CELLS = 1_000_000_000
# A workbook's reader sets aside 32 bytes for every cell up to the last one used, even for the empty ones.
MOST_SHEET_CELLS = 100_000_000

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma", **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}}
_ZIP = b"PK\x03\x04"
SAMPLE_BYTES = 1 << 18
_BLOCK = 1 << 16
# What spreadsheets and exports write. With every encoding to choose from, chardet takes short names for rare ones.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp866", "koi8-r", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "euc-jp", "big5", "gb18030"),
    "cp949",
)
_BETWEEN_WORDS = re.compile(rb'[\r\n\t,;"0-9]+')
_CONTROL_CHARACTERS = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]")


def require_bytes(count: int, name: str) -> None:
    if count > MOST_BYTES:
        raise InputError(
            f"{name} holds over {MOST_BYTES / 1024**3:g} GiB once unpacked, the limit for text files and workbooks."
            " Save it as Parquet, or split it."
        )


def require_shape(rows: int, columns: int, name: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}."
            " Save it as a long table, with a row for each series and time."
        )
    if rows * columns > MOST_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns, and the limit is {MOST_CELLS:,} cells."
            " Leave out the columns that the job does not need, or split it."
        )


def read_bytes(path: Path | None, name: str) -> bytes:
    """The content of a file, or of standard input, out of its compression if it has one."""
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as stream:
        return _unpacked(_read_within_limit(stream, name), name)


def is_packed(start: bytes) -> bool:
    return start.startswith((*_COMPRESSORS, _ZIP))


def _unpacked(content: bytes, name: str) -> bytes:
    from lzma import LZMAError

    compressor = next((module for start, module in _COMPRESSORS.items() if content.startswith(start)), None)
    try:
        if compressor == "gzip" and _expands_greatly(content):
            require_bytes(int.from_bytes(content[-4:], "little"), name)
        if compressor is not None:
            with import_module(compressor).open(io.BytesIO(content)) as stream:
                return _read_within_limit(stream, name)
        return _out_of_archive(content, name) if content.startswith(_ZIP) else content
    except (OSError, EOFError, RuntimeError, LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is damaged or cut short: {error}. Download or save it again.") from error


def _expands_greatly(packed: bytes) -> bool:
    """Gzip ends with its unpacked size, but a file cut short ends with anything: so its start must bear that out."""
    start = packed[:4096]
    return len(zlib.decompressobj(wbits=31).decompress(start)) * len(packed) > len(start) * MOST_BYTES // 2


def _out_of_archive(content: bytes, name: str) -> bytes:
    """The one file in a zip archive. A workbook is such an archive too, and is left whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_bytes(sum(member.file_size for member in archive.infolist()), name)
        files = [file for file in archive.namelist() if not file.endswith("/") and not file.startswith("__MACOSX")]
        if "[Content_Types].xml" in files or "content.xml" in files:
            return content
        if len(files) != 1:
            raise InputError(f"{name} is an archive of {len(files)} files: {listing(files)}. Unpack the one to read.")
        return archive.read(files[0])


def _read_within_limit(stream: IO[bytes], name: str) -> bytes:
    buffer = io.BytesIO()
    while block := stream.read(_BLOCK * 16):
        buffer.write(block)
        require_bytes(buffer.tell(), name)
    return buffer.getvalue()


def to_utf8(content: bytes, name: str, options: ReadOptions) -> tuple[bytes, str]:
    """Text as UTF-8, and the name of the encoding that it was in."""
    encoding = options.encoding or _detect_encoding(content, options.first.encoding)
    binary = f"{name} is a binary file, not a table. Give CSV or other separated text, JSON, xlsx, xls or Parquet."
    if encoding is None:
        raise InputError(binary)
    encoding = codecs.lookup(encoding).name
    if encoding not in ("ascii", "utf-8") or not content.isascii():
        try:
            content = content.decode(encoding).encode()
        except UnicodeError as error:
            if _is_binary(content):
                raise InputError(binary) from error
            raise InputError(
                f"{name} is not {encoding} text: {error}. Name its encoding with {option('encoding')}."
            ) from error
    if _is_binary(content):
        raise InputError(binary)
    # Fixed-width exports pad with NULs, and DOS ends a file with Ctrl-Z.
    content = content.replace(b"\0", b"") if b"\0" in content else content
    return content.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a"), encoding


def _detect_encoding(content: bytes, first: str | None) -> str | None:
    """Unicode shows itself, but a few later rows say less about a code page than the first table did."""
    found = chardet.detect(_telling_bytes(content), prefer_superset=True, include_encodings=_ENCODINGS)["encoding"]
    is_code_page = [name and not name.lower().startswith(("utf", "ascii")) for name in (found, first)]
    return first if all(is_code_page) else found


def _telling_bytes(content: bytes) -> bytes:
    """The distinct words that are not ASCII. Among thousands of digits, a few accents would decide nothing."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or content.count(0, 0, 40) > 8:
        return content[:_BLOCK]
    starts = range(0, 0 if content.isascii() else len(content), _BLOCK)
    words: dict[bytes, None] = {}
    for start in islice((start for start in starts if not content[start : start + _BLOCK].isascii()), 4):
        # The blocks overlap, and the pieces at their ends are dropped, as these may stop in mid-character.
        pieces = _BETWEEN_WORDS.split(content[max(start - 4096, 0) : start + _BLOCK + 4096])
        whole = pieces[start > 0 : len(pieces) - (start + _BLOCK + 4096 < len(content))]
        words |= dict.fromkeys(piece for piece in whole if not piece.isascii())
    return b" ".join(words)


def _is_binary(content: bytes) -> bool:
    start = content[:_BLOCK]
    return len(_CONTROL_CHARACTERS.findall(start)) * 50 > len(start) or start.count(0) * 10 > len(start) * 9
