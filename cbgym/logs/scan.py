"""`scan_log`: a Parquet log that is read one part at a time."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cbgym.features.tables.columns import name_key
from cbgym.features.tables.unpacking import reading
from cbgym.logs.arm_features import read_items, with_catalogue
from cbgym.logs.arms import Arm, number_arms
from cbgym.logs.columns import USUAL_NAMES
from cbgym.logs.errors import LogError
from cbgym.logs.files import read_log
from cbgym.logs.log import Log

PART_ROUNDS = 100_000


class LogScan:
    """A log on disk. `evaluate` scores a fixed policy on it in memory that does not grow.

    Attributes:
        notes: The notes of the parts that have been read.
    """

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        self._source, self._options = source, options
        self.notes: list[str] = []
        self.n_rounds = 0  # of a Parquet file; other sources, and lists, are read whole
        is_path = isinstance(source, str | os.PathLike)
        if is_path and Path(source).suffix.lower() in (".parquet", ".pq"):
            self._path = Path(source).expanduser()
            if self._path.is_file() and options.get("header", True):
                with reading(self._path):
                    about = pq.read_metadata(self._path)
                names = map(name_key, about.schema.names)
                if not options.get("lists") and name_key(USUAL_NAMES["lists"][0]) not in names:
                    self.n_rounds = about.num_rows

    @property
    def has_parts(self) -> bool:
        """Whether it is long enough to read in parts, and can be."""
        return self.n_rounds > PART_ROUNDS and not self._options.get("estimate_probabilities")

    @functools.cached_property
    def whole(self) -> Log:
        """All of it, in memory."""
        log = read_log(self._source, **self._options)
        self.notes, self.n_rounds = log.notes, log.n_lists
        return log

    @functools.cached_property
    def arms(self) -> list[Arm]:
        """The arms of all parts."""
        if not self.has_parts:
            return self.whole.arms
        given, names, is_complete = self._options, dict[Arm, None](), True
        for part in self._read(context=[], arm_features=None):
            names |= dict.fromkeys(part.arms)
            is_complete &= part.offers.are_complete
        arms = list(names)
        if given.get("arms") is not None or given.get("n_arms") is not None:
            return arms
        if given.get("arm_features") is not None and is_complete:
            items = read_items(given["arm_features"], given.get("action"))
            arms = with_catalogue(arms, items, self.n_rounds, self.notes)
        return number_arms(np.array(arms, object))[1]

    def parts(self) -> Iterator[Log]:
        """Consecutive logs of about equal length, all with the same arms."""
        for place, part in enumerate(self._read(arms=self.arms)):
            self.notes += [] if place else [note for note in part.notes if note not in self.notes]
            yield part

    def _read(self, **changes: Any) -> Iterator[Log]:
        n_parts = math.ceil(self.n_rounds / PART_ROUNDS)
        size, first = math.ceil(self.n_rounds / n_parts), 0
        for batch in self._batches(size):
            try:
                yield read_log(pa.Table.from_batches([batch]), **self._options | changes)
            except LogError as error:
                where = f"counting from its row {first:,}, " if first else ""
                raise LogError(f"cannot read {self._path}: {where}{error}") from None
            first += len(batch)

    def _batches(self, size: int) -> Iterator[Any]:
        with (
            reading(self._path),
            pq.ParquetFile(self._path, buffer_size=1 << 20, pre_buffer=False) as file,
        ):
            yield from file.iter_batches(size, use_threads=False)


def scan_log(source: Any, **options: Any) -> LogScan:
    """Like `read_log`, with the same options, but a long Parquet file stays on disk.

    `evaluate` then reads it in parts, for a `Bandit`, a fitted agent or fixed probabilities.
    """
    return LogScan(source, options)
