"""The saved-model format: one zip of a JSON manifest, .npy arrays, Parquet tables and text. Nothing is pickled.

In the manifest's `contents`, every JSON object has a single key that says what it stands for. docs/saved-format.md
lists them.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from foretell import __version__
from foretell.destinations import atomic_write
from foretell.errors import InputError, option
from foretell.lazy import importing, require_unforked
from foretell.locations import as_os_errors, is_remote, locate

FORMAT = 2

_MANIFEST = "manifest.json"
_LONG_TEXT = 2000
_PLANE_BYTES = range(2**12, 2**28)  # the arrays of floats that are worth compressing, and that fit a Parquet page
# Members are written uncompressed, so a file that unpacks to far more than its own size is not one of ours.
_MOST_GROWTH = 200

# Parts of common estimators that skops does not trust unasked. They hold numbers, and run no code from the file.
_TRUSTED = (
    "collections.OrderedDict",
    "collections.defaultdict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "sklearn._loss.link.IdentityLink",
    "sklearn._loss.link.Interval",
    "sklearn._loss.loss.HalfSquaredError",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
)


def write_archive(path: str | PathLike[str], kind: str, contents: Mapping[str, Any]) -> None:
    """Save nested dicts (with text keys), lists and tuples: JSON values, dates, arrays, Polars data and estimators."""
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        packed = _pack(contents, archive)
        manifest = {"format": FORMAT, "kind": kind, "written_by": f"foretell {__version__}", "contents": packed}
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))


def read_archive(path: str | PathLike[str], trusted: Sequence[str] = ()) -> tuple[int, str, dict[str, Any]]:
    """The format, the kind and the contents. `trusted` names further types that an estimator may be built from."""
    require_unforked()
    path = locate(path)
    try:
        with as_os_errors(path):
            size, file = path.stat().st_size, io.BytesIO(path.read_bytes()) if is_remote(path) else path.open("rb")
    except OSError as error:
        reason = error.strerror or ("No such file" if isinstance(error, FileNotFoundError) else error)
        raise InputError(f"Cannot open {path}: {reason}. Give the path of a saved model.") from error
    with file, damage_reported(path), zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_GROWTH * size:
            raise ValueError("it unpacks to far more than its size")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{path} is in format {manifest['format']}, from a newer Foretell; this one ({__version__}) reads "
                f"up to format {FORMAT}. Upgrade Foretell to open it."
            )
        if manifest["format"] < 1:
            raise ValueError("there is no such format")
        return manifest["format"], str(manifest["kind"]), _unpack(manifest["contents"], archive, trusted)


@contextmanager
def damage_reported(path: str | PathLike[str]) -> Iterator[None]:
    """A damaged file can fail in any way that zip, JSON, NumPy, Parquet or a rebuilt object can; all mean the same."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{path} is damaged, or is not a model saved by Foretell ({str(error)[:200]}). "
            "Give a file written by --save or .save(), or save the model again."
        ) from error


def _pack(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case str() if len(value) > _LONG_TEXT:
            return {"text": _add(archive, "txt", value.encode())}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_pack(item, archive) for item in value]
        case tuple():
            return {"tuple": [_pack(item, archive) for item in value]}
        case Mapping() if all(isinstance(key, str) for key in value):
            return {"dict": {key: _pack(item, archive) for key, item in value.items()}}
        case datetime():
            return {"datetime": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
    return _pack_as_member(value, archive)


def _pack_as_member(value: Any, archive: zipfile.ZipFile) -> dict[str, Any]:
    written = io.BytesIO()
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.nbytes in _PLANE_BYTES:
        # Like numbers share their leading bytes and round ones their last, so each byte compresses best on its own.
        planes = np.ascontiguousarray(value).view(np.uint8).reshape(-1, value.itemsize).T
        pl.DataFrame({"plane": [plane.tobytes() for plane in planes]}).write_parquet(written, statistics=False)
        return {"planes": [_add(archive, "parquet", written.getvalue()), value.dtype.str, list(value.shape)]}
    if isinstance(value, np.ndarray):
        np.save(written, value, allow_pickle=False)
        return {"array": _add(archive, "npy", written.getvalue())}
    if isinstance(value, pl.DataFrame | pl.Series):
        pl.DataFrame(value).write_parquet(written)
        return {"series" if isinstance(value, pl.Series) else "frame": _add(archive, "parquet", written.getvalue())}
    if hasattr(value, "get_params"):
        return {"estimator": _add(archive, "skops", _dump_estimator(value))}
    raise TypeError(f"The saved format cannot hold this {type(value).__name__}.")


def _add(archive: zipfile.ZipFile, ending: str, content: bytes) -> str:
    name = f"{len(archive.filelist)}.{ending}"
    # A bare ZipInfo carries a fixed date, so the same model always gives the same bytes.
    archive.writestr(zipfile.ZipInfo(name), content)
    return name


def _unpack(value: Any, archive: zipfile.ZipFile, trusted: Sequence[str]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, archive, trusted) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, inner)] = value.items()
    match tag:
        case "dict":
            return {key: _unpack(item, archive, trusted) for key, item in inner.items()}
        case "tuple":
            return tuple(_unpack(inner, archive, trusted))
        case "float":
            return float(inner)
        case "date":
            return date.fromisoformat(inner)
        case "datetime":
            return datetime.fromisoformat(inner)
        case "text":
            return archive.read(inner).decode()
        case "array":
            return np.lib.format.read_array(io.BytesIO(archive.read(inner)), allow_pickle=False)
        case "planes":
            member, dtype, shape = inner
            planes = [np.frombuffer(plane, np.uint8) for plane in pl.read_parquet(archive.read(member)).to_series()]
            return np.stack(planes, axis=1).view(np.dtype(dtype)).reshape(shape)
        case "frame":
            return pl.read_parquet(archive.read(inner))
        case "series":
            return pl.read_parquet(archive.read(inner)).to_series()
        case "estimator":
            return _load_estimator(archive.read(inner), trusted)
    raise ValueError(f"it holds an entry of the unknown kind {tag!r}")


def _dump_estimator(estimator: Any) -> bytes:
    with importing:
        from skops.io import dumps, exceptions

    try:
        return dumps(estimator)
    except (exceptions.UnsupportedTypeException, TypeError) as error:
        raise InputError(
            f"Your {type(estimator).__name__} cannot be saved without pickle ({error}). Use another estimator."
        ) from error


def _load_estimator(content: bytes, trusted: Sequence[str]) -> Any:
    with importing:
        from skops.io import get_untrusted_types, loads

    needed = get_untrusted_types(data=content)
    if unknown := sorted(set(needed) - {*_TRUSTED, *trusted}):
        raise InputError(
            f"The saved estimator is built from {', '.join(unknown)}, which could run code when opened. If you trust "
            f"the file, name them: {option('trusted', unknown)}."
        )
    return loads(content, trusted=needed)
