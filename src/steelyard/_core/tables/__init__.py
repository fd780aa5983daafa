"""The only code that knows containers: arrays, lists, sparse matrices, pandas, polars and Arrow.

Algorithms see a table as `Points` and answer with a `Plan`; a `Table` applies any plan and gives
back the kind of container that it was made from.
"""

from steelyard._core.tables.columns import Column
from steelyard._core.tables.dispatch import as_table, collected, is_dask
from steelyard._core.tables.table import Table, column_positions
from steelyard._core.tables.typed import TypedTable
from steelyard._core.tables.vectors import Target, length_of, take_rows, vector_values
from steelyard._core.tables.view import Metric, View, view_of

__all__ = [
    "Column",
    "Metric",
    "Table",
    "Target",
    "TypedTable",
    "View",
    "as_table",
    "collected",
    "column_positions",
    "is_dask",
    "length_of",
    "take_rows",
    "vector_values",
    "view_of",
]
