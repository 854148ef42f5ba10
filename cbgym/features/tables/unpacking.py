"""A file's bytes, packed or not. Limits are checked in a first pass that holds little memory."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cbgym.base.arguments import require_memory
from cbgym.features.tables.messages import TableError

MAX_BYTES = 4 << 30
MAX_CELLS = 1 << 30
MAX_LINE = 16 << 20
_CHUNK = 2 << 20
_IN_MEMORY = 256 << 20  # a packed file up to this size is unpacked only once
_DAMAGE = (
    *(EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile),
    *(pa.ArrowException, KeyError, SyntaxError),  # the last two: a workbook's parts and its XML
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise whatever goes wrong with this file as a `TableError` that names it."""
    try:
        yield
    except FileNotFoundError:
        cause = "there is no such file"
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text; save it as UTF-8"
    except (TableError, *_DAMAGE) as error:
        cause = str(error).removeprefix(f"cannot read {path}: ")
    else:
        return
    raise TableError(f"cannot read {path}: {cause}") from None


def check_cells(n_cells: int) -> None:
    """Refuse a table of this size before it is read."""
    if n_cells > MAX_CELLS:
        raise TableError(f"it has over {MAX_CELLS:,} cells; use fewer rows or columns")
    require_memory(12 * n_cells, f"a table of {n_cells:,} cells", "use fewer rows or columns")


class Content:
    """The text in a file, known to be within the limits.

    Attributes:
        n_lines: The number of line breaks.
        quoted: Whether there is a double quote below the first line.
    """

    def __init__(self, path: Path) -> None:
        self._path, self.n_lines, self.quoted = path, 0, False
        kept = list[bytes]() if path.suffix.lower() in _OPENERS else None
        size = unbroken = 0
        with _open(path) as file:
            while chunk := file.read(_CHUNK):
                codes = np.frombuffer(chunk, np.uint8)
                breaks = int(np.count_nonzero(codes == 10) or np.count_nonzero(codes == 13))
                self.n_lines += breaks
                self.quoted |= chunk.find(b'"', 0 if size else chunk.find(b"\n") + 1) >= 0
                size, unbroken = size + len(chunk), 0 if breaks else unbroken + len(chunk)
                if size > MAX_BYTES:
                    raise TableError(f"it holds over {MAX_BYTES >> 30} GiB of text; split it")
                if unbroken >= MAX_LINE:
                    raise TableError(f"a line is longer than {MAX_LINE >> 20} MiB")
                if 2 * breaks >= _CHUNK or (breaks and len(chunk) == _CHUNK and chunk.isspace()):
                    raise TableError(f"it holds {_CHUNK >> 20} MiB of blank lines, or nearly blank")
                if kept is not None and size <= _IN_MEMORY:
                    kept.append(chunk)
        self._bytes = b"".join(kept) if kept is not None and size <= _IN_MEMORY else None

    def open(self) -> Any:
        """The bytes, from their start."""
        return _open(self._path) if self._bytes is None else pa.BufferReader(self._bytes)

    def lines(self, newline: str | None = None) -> Iterator[str]:
        """Each line with its line break. `newline` is as for Python's `open`."""
        with io.TextIOWrapper(self.open(), encoding="utf-8-sig", newline=newline) as file:
            yield from file


def first_lines(path: Path) -> list[str]:
    """Up to ten lines that are not blank, from which to tell the file's format."""
    if path.is_dir():  # as a Parquet table may be
        return []
    with _open(path) as file:
        lines = file.read(1 << 16).decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip()][:10]


def _open(path: Path) -> Any:
    opener = _OPENERS.get(path.suffix.lower())
    return opener(path) if opener else pa.OSFile(str(path))


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
        if len(names) != 1:
            raise TableError(f"the archive holds {len(names)} files; unpack the one to read")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise TableError(f"{error}; unpack it first") from None


class _Limited(io.BytesIO):
    def write(self, chunk: Any) -> int:
        if self.tell() > _IN_MEMORY:
            raise TableError(f"it holds over {_IN_MEMORY >> 20} MiB of text; unpack it first")
        return super().write(chunk)


def _open_compress(path: Path) -> Any:
    """A file from Unix's `compress`, in which UCI distributes some sets."""
    import ncompress

    try:
        ncompress.decompress(path.read_bytes(), unpacked := _Limited())
    except ValueError as error:
        raise TableError(str(error)) from None
    return io.BytesIO(unpacked.getvalue())


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": pa.input_stream,
    ".lz4": pa.input_stream,
    ".z": _open_compress,
}
