import polars as pl
import pytest

from steelyard._io import opening
from tests.app.cli.conftest import steelyard  # noqa: F401


@pytest.fixture
def folders(steelyard, monkeypatch, tmp_path):  # noqa: F811
    """The rows of `payments.csv` and `payments.parquet`, in `csv/` and `parquet/`.

    One file is empty, one has no fraud, and the last is cut into several parts.
    """
    monkeypatch.setattr(opening, "PARTITION_CELLS", 1500)
    monkeypatch.setattr(opening, "PARTITION_BYTES", 12_000)
    frame = pl.read_csv("payments.csv", try_parse_dates=True)
    frame = pl.concat([frame.filter(fraud=frame["fraud"].mode()[0]).head(30), frame])
    frame = frame.with_columns(code=pl.format("00{}", pl.int_range(pl.len()) % 3))
    for kind in ("csv", "parquet"):
        (tmp_path / kind).mkdir()
        runs = {f"{kind}/{n}": run for n, run in enumerate([(0, 30), (30, 0), (30, 400)])}
        for name, run in {"payments": (0, 430), **runs}.items():
            getattr(frame.slice(*run), f"write_{kind}")(f"{name}.{kind}")
    return frame
