"""The schemas are the saved format, so they change only with a new one. Run this file to write their outline."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from foretell.models.schema import SETTINGS
from foretell.saving import schema
from foretell.saving.archive import FORMAT

PACKAGE = Path(schema.__file__).parents[1]
OUTLINE = Path(__file__).with_name(f"format-{FORMAT}.txt")


def outline(part, depth=0):
    """Keys, types and shapes, and nothing of the classes that are built."""
    match part:
        case schema.Record():
            inner = {key: field.part for key, field in part.parts.items()}
        case schema.OneOf():
            inner = {f"either {name}": record for name, record in part.records.items()}
        case schema.Value():
            return " | ".join(kind.__name__ for kind in part.types)
        case schema.Array():
            return f"array {part.kind} {list(part.shape)}"
        case schema.Converted():
            return outline(part.part, depth)
        case schema.Maybe() | schema.ListOf() | schema.MapOf():
            return f"{type(part).__name__} {outline(part.part, depth)}"
        case _:
            return "by name"
    return "{" + "".join(f"\n{'  ' * (depth + 1)}{key}: {outline(own, depth + 1)}" for key, own in inner.items()) + "}"


def every_schema():
    parts = {f"settings of {name}": schema.Record(dict, **settings) for name, settings in SETTINGS.items()}
    for path in PACKAGE.rglob("*.py"):
        if "foretell.saving.schema import" in path.read_text("utf-8"):
            module = import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
            public = {name: part for name, part in vars(module).items() if not name.startswith("_")}
            parts |= {name: part for name, part in public.items() if isinstance(part, schema.Part)}
    return "".join(f"{name}: {outline(parts[name])}\n" for name in sorted(parts))


def test_no_schema_has_changed_within_a_format():
    assert every_schema() == OUTLINE.read_text("utf-8")


def test_a_renamed_field_keeps_its_key():
    record = schema.Record(dict, before=schema.Renamed("after", schema.WHOLE))
    assert record.pack({"after": 3}) == {"before": 3}
    assert record.unpack({"before": 3}) == {"after": 3}


def test_arrays_that_share_a_dimension_must_agree():
    record = schema.Record(dict, low=schema.Array("f", "rows"), high=schema.Array("f", "rows"))
    with pytest.raises(ValueError, match=r"high.*rows"):
        record.unpack({"low": np.zeros(2), "high": np.zeros(3)})


if __name__ == "__main__":
    OUTLINE.write_text(every_schema(), "utf-8")
