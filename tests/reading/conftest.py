import pytest

from foretell.table.reading import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file."""

    def read(content, name="data.csv", text_columns=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), text_columns)

    return read
