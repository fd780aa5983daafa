"""Reading the tables, and printing the results."""

from pathlib import Path

import pandas as pd


def read(path: Path) -> pd.DataFrame:
    """Text becomes categories and dates numbers, which LightGBM takes as they are."""
    frame = pd.read_parquet(path)
    text = frame.select_dtypes(["object", "string"]).columns
    dates = frame.select_dtypes("datetime").columns
    frame = frame.astype(dict.fromkeys(text, "category") | dict.fromkeys(dates, "int64"))
    return frame.rename(columns=lambda name: name.replace(":", "_"))


def shown(results: pd.DataFrame) -> str:
    return results.to_string(float_format="{:.3f}".format)
