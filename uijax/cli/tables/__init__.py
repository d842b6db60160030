"""Read signals from the files that spreadsheets and loggers save, and write CSV."""

from .signals import Signals, read_signals
from .table import TableError
from .writer import write_table

__all__ = ["Signals", "TableError", "read_signals", "write_table"]
