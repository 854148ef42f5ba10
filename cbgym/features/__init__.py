"""One reader and one encoder for users' tables: data sets, logs and named features."""

from cbgym.features.encoder import Encoder
from cbgym.features.examples import read_examples
from cbgym.features.labels import encode_labels
from cbgym.features.packed import Packed
from cbgym.features.tables.columns import find_column, match_column
from cbgym.features.tables.messages import TableError, cell_error
from cbgym.features.tables.numbers import to_numbers
from cbgym.features.tables.reader import Source, read_table

__all__ = [
    "Encoder",
    "Packed",
    "Source",
    "TableError",
    "cell_error",
    "encode_labels",
    "find_column",
    "match_column",
    "read_examples",
    "read_table",
    "to_numbers",
]
