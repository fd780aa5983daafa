import pytest

from steelyard.io import ReadOptions, read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """`read(content, name, **options)` saves text or bytes and reads it back as a table."""
    folder = tmp_path_factory.mktemp("inputs")

    def save_and_read(content, name="table.csv", **options):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return save_and_read


@pytest.fixture(scope="session")
def read_column(read):
    """`read_column(cells, **options)` reads a table whose column "x" holds `cells`."""

    def read_cells(cells, delimiter=";", **options):
        rows = [f'{number}{delimiter}"{cell}"' for number, cell in enumerate(cells)]
        return read("\n".join([f"id{delimiter}x", *rows]), **options)

    return read_cells
