"""Which files a study's runs open, so that a later change to one of them is noticed."""

import contextlib
import dataclasses
import functools
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from cbgym.agent.names import AgentFactory
from cbgym.experiments.fingerprint import file_digest, is_installed
from cbgym.experiments.meter import Tick
from cbgym.experiments.setting import Setting
from cbgym.results.curves import Curves

Files = frozenset[tuple[str, str]]
"""Paths with their digests."""

_WRITTEN = ""  # in place of a digest: the file is the agent's own output
_HOME = "<study>"  # in place of the study's folder, which may be moved
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")
_READERS_OF_CODE = ("importlib", "linecache", "numba", "cbgym.engine")
_watched = threading.local()


class WatchedSetting(Setting):
    """A study's setting. It checks each agent where it plays, and notes the files that it opens."""

    def play(self, factory: AgentFactory, seed: int, tick: Tick = lambda rounds: None) -> Curves:
        def check_and_play() -> Curves:
            if vars(self).get("_checked") is not factory:
                self.check(factory)
                vars(self)["_checked"] = factory
            return Setting.play(self, factory, seed, tick)

        return self.watch(check_and_play)

    def watch(self, play: Callable[[], Curves]) -> Curves:
        with _watching() as files:
            curves = play()
        return dataclasses.replace(curves, files=frozenset(files))


def portable(files: Files, home: Path) -> Files:
    """The files that exist on this machine. Those in the study's folder get relative names."""
    folder = os.path.join(home.resolve(), "")

    def moved(path: str) -> str:
        return os.path.join(_HOME, path.removeprefix(folder)) if path.startswith(folder) else path

    return frozenset((moved(path), digest) for path, digest in files if os.path.isfile(path))


def changed(files: Files, home: Path) -> list[str]:
    """The files that were only read, and now differ or are gone."""
    written = {path for path, digest in files if digest == _WRITTEN}
    now = ((path.replace(_HOME, str(home), 1), old) for path, old in files if path not in written)
    return sorted({path for path, old in now if _digest(path) != old})


def with_digests(paths: Iterable[str]) -> Files:
    return frozenset((path, _digest(path)) for path in paths)


@contextlib.contextmanager
def _watching() -> Iterator[set[tuple[str, str]]]:
    _add_hook()
    _watched.files = set()
    try:
        yield _watched.files
    finally:
        _watched.files = None


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (files := getattr(_watched, "files", None)) is None:
        return
    path, _, flags = arguments
    if isinstance(path, int) or is_installed(path := os.fsdecode(path)) or path.startswith(_SYSTEM):
        return
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    if any(str(name).startswith(_READERS_OF_CODE) for name in callers):
        return
    _watched.files = None  # taking a digest opens the file again
    try:
        files.add((path, _WRITTEN if flags & (os.O_WRONLY | os.O_RDWR) else _digest(path)))
    finally:
        _watched.files = files


def _digest(path: str) -> str:
    try:
        status = os.stat(path) if os.path.isfile(path) else None
        version = status and (status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size)
        return _digest_of_version(path, version) if version else "missing"
    except OSError:
        return "unreadable"


@functools.cache
def _digest_of_version(path: str, version: tuple[int, ...]) -> str:
    return file_digest(path)
