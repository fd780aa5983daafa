"""Read tables as people save them, and write them back without changing what was not touched."""

from steelyard._io.opening import read_table
from steelyard._io.options import ReadOptions
from steelyard._io.output import atomic_output, check_output
from steelyard._io.table import LoadedTable
from steelyard._io.write import write_table

__all__ = [
    "LoadedTable",
    "ReadOptions",
    "atomic_output",
    "check_output",
    "read_table",
    "write_table",
]
