"""Read tables as people save them, and write them back without changing what was not touched."""

from steelyard.io._options import ReadOptions
from steelyard.io._output import atomic_output, check_output
from steelyard.io._read import read_table
from steelyard.io._table import LoadedTable
from steelyard.io._write import write_table

__all__ = [
    "LoadedTable",
    "ReadOptions",
    "atomic_output",
    "check_output",
    "read_table",
    "write_table",
]
