"""Backup, moving and erasure. Each works on a database whether or not its service is running."""

import contextlib
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cbgym.logs.database.connection import DATABASE_ERRORS
from cbgym.logs.database.location import Location, locate, shown
from cbgym.logs.errors import LogError
from cbgym.service.checkpoints import add_version
from cbgym.service.erasure import Filter, erase, scrub
from cbgym.service.errors import StorageError
from cbgym.service.history import reading, relearned
from cbgym.service.models import compress, to_bytes
from cbgym.service.requests import checked_id
from cbgym.service.stores import Store, open_store
from cbgym.service.stores.copies import copy_tables, copy_to_file


def backup(database: Location, target: Location) -> None:
    """Copy a database, as it is at one moment, to a new SQLite file or an unused PostgreSQL URL.

    The copy can be served as it is, so this also restores a backup and moves a service.
    """
    if isinstance(path := locate(target), Path):
        if any(Path(f"{path}{suffix}").exists() for suffix in ("", "-wal")):
            raise ValueError(f"{target} or its write-ahead log exists; choose another name")
        if not path.parent.is_dir():
            raise StorageError(f"cannot write {target}: there is no folder {path.parent}")
        try:
            copy_to_file(database, path)
        except (LogError, *DATABASE_ERRORS) as error:
            raise StorageError(f"cannot copy {shown(database)} to {target}: {error}") from None
        return
    with (
        reading(database) as source,
        contextlib.closing(open_store(target, serving=True)) as store,
        store.writing() as db,
    ):
        if store.facts["version"]:
            raise ValueError(f"{store.name} already holds a service; use an empty database")
        db.rows("SET LOCAL idle_in_transaction_session_timeout = 0")
        copy_tables(source, db)


def forget(
    database: Location,
    where: Mapping[str, Any] | None = None,
    *,
    events: Iterable[str] = (),
    relearn: bool = False,
) -> int:
    """Erase decisions from the log and from the bytes of its files. Returns their number.

    Args:
        database: The service's file or URL.
        where: The context features to look for, such as `{"user": "u123"}`. A nested name has
            dots. With several names all must match, and with a list of values any one.
        events: Event ids to erase as well.
        relearn: Also replace the model by a new default one that learns from the decisions that
            remain, and erase all earlier versions. Without it, a default `Bandit` only
            drops the feature that was looked for, and the categories that nobody else has.
    """
    with contextlib.closing(open_store(database, serving=False)) as store:
        return forget_in(store, database, where, events, relearn)


def forget_in(
    store: Store,
    database: Location,
    where: Mapping[str, Any] | None,
    events: Iterable[str],
    relearn: bool,
) -> int:
    ids = [checked_id(id) for id in ([events] if isinstance(events, str) else events)]
    if not where and not ids and not relearn:
        raise ValueError("say whose decisions to erase: a feature such as user=u123, or event ids")
    count = erase(store, database, Filter(where or {}), ids)
    if relearn:
        model = relearned(database)
        packed = compress(to_bytes(model.agent))
        with store.writing() as db:
            db.rows("DELETE FROM checkpoints")
            add_version(store, model, packed, "relearned from the log", time.time())
            store.facts["unscrubbed"] += 1
            store.facts["erasures"] += 1
        scrub(store)
    return count
