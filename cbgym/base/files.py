"""Writing files so that none is ever seen half written, and no earlier result is overwritten."""

import contextlib
import itertools
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def require_new(path: str | os.PathLike[str], force: bool) -> None:
    """Refuse to replace a file, unless the user has asked for that with `force`."""
    if Path(path).exists() and not force:
        raise FileExistsError(f"{path} exists; choose another name, or replace it with force")


def unused_folder(out: Path, *patterns: str) -> Path:
    """`out`, or a numbered folder inside it if it holds earlier results that match a pattern."""
    folders = itertools.chain([out], (out / f"run-{n}" for n in itertools.count(2)))
    return next(each for each in folders if not any(any(each.glob(p)) for p in patterns))
