"""Where batches are played: in this process, on threads, in other processes, or on Dask."""

import dataclasses
import functools
import os
import pickle
import threading
import traceback
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

import cloudpickle
import gymnasium as gym
from threadpoolctl import threadpool_limits

from cbgym.base.arguments import whole
from cbgym.base.extras import missing_extra
from cbgym.base.processes import ONE_THREAD, follow
from cbgym.experiments.fingerprint import check_modules, installation, own_modules
from cbgym.experiments.meter import Tick
from cbgym.experiments.setting import Setting
from cbgym.experiments.workers.batches import Batch, Failure, Outcome, play_batch

_held: dict[str, bytes] = {}  # in a local worker: the environment that it was last sent


@dataclasses.dataclass(frozen=True)
class _Parcel:
    """A batch as it is sent. The keys are apart, so a worker can report a failure to unpickle."""

    keys: tuple[str, ...]
    factories: bytes
    seeds: tuple[list[int], ...]
    modules: dict[str, str]


class ThisProcess:
    """Plays each batch at once."""

    max_crashes = 1
    crash_errors: tuple[type[BaseException], ...] = ()

    def size(self) -> int:
        return 1

    def submit(self, setting: Setting, batch: Batch) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(_play_on_one_thread(setting, batch))
        return future

    def close(self) -> None:
        pass


class Threads:
    """For compiled runs, which release the GIL. `tick` is told of their rounds as they play."""

    max_crashes = 1
    crash_errors: tuple[type[BaseException], ...] = ()

    def __init__(self, size: int, tick: Tick) -> None:
        self._size, self._tick, self._closed = size, tick, threading.Event()
        self._executor, self._limits = ThreadPoolExecutor(size), threadpool_limits(1, "blas")

    def size(self) -> int:
        return self._size

    def submit(self, setting: Setting, batch: Batch) -> Future[Outcome]:
        return self._executor.submit(play_batch, setting, batch, self._tick_or_stop)

    def close(self) -> None:
        self._closed.set()
        self._executor.shutdown(cancel_futures=True)
        self._limits.restore_original_limits()

    def _tick_or_stop(self, rounds: int) -> None:
        if self._closed.is_set():
            raise CancelledError
        self._tick(rounds)


class Processes:
    """Each worker has an executor of its own, so that a crash is traced to the batch it held."""

    max_crashes = 3

    def __init__(self, size: int) -> None:
        from joblib.externals import loky

        self._start = loky.ProcessPoolExecutor
        self.crash_errors: tuple[type[BaseException], ...] = (loky.BrokenProcessPool,)
        self._size, self._modules = size, own_modules()
        self._workers: list[tuple[Any, Setting, Future[Outcome]]] = []
        self._executors: list[Any] = []  # Ctrl-C can come while one is missing from `_workers`

    def size(self) -> int:
        return self._size

    def submit(self, setting: Setting, batch: Batch) -> Future[Outcome]:
        if idle := [worker for worker in self._workers if worker[2].done()]:
            self._workers.remove(idle[0])
            executor, held, _ = idle[0]
        else:
            start = {"initializer": follow, "initargs": (os.getpid(),), "env": ONE_THREAD}
            executor, held = self._start(1, **start), None
            self._executors.append(executor)
        environment = None if held is setting else _pack_setting(setting)  # it may be large
        parcel = _parcel(batch, self._modules)
        try:
            future: Future[Outcome] = executor.submit(_play_held, environment, parcel)
        except self.crash_errors:
            return self.submit(setting, batch)
        self._workers.append((executor, setting, future))
        return future

    def close(self) -> None:
        idle = [executor for executor, _, future in self._workers if future.done()]
        for executor in self._executors:
            executor.shutdown(kill_workers=executor not in idle, wait=False)


class Dask:
    """The workers of a Dask scheduler, which plays a batch again if its worker is lost."""

    max_crashes = 2  # the second time, a cell is alone in its batch

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise missing_extra("a scheduler", "dask") from None
        self.crash_errors: tuple[type[BaseException], ...] = (distributed.KilledWorker,)
        connect: Any = distributed.Client
        self._client = connect(address, timeout=10, set_as_default=False)
        self._executor, self._modules = self._client.get_executor(pure=False), own_modules()
        # A task, unlike scattered data, is made again when the worker that held it is lost.
        self._send = functools.lru_cache(2)(lambda s: self._client.submit(bytes, _pack_setting(s)))

    def size(self) -> int:
        if self._client.status != "running":
            raise CancelledError
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, setting: Setting, batch: Batch) -> Future[Outcome]:
        arguments = installation(), self._send(setting), _parcel(batch, self._modules)
        future: Future[Outcome] = self._executor.submit(_play_remote, *arguments)
        return future

    def close(self) -> None:
        self._client.close()


def count_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_jobs(n_jobs: int) -> int:
    """The argument `n_jobs`, in which -1 stands for every core."""
    return count_cores() if n_jobs == -1 else whole("n_jobs", n_jobs)


def can_pickle(*objects: object) -> bool:
    """Whether they can be sent to another process."""
    try:
        _pack(objects)
    except Exception:  # whatever a user's object raises, it can still run here
        return False
    return True


def _pack(value: object) -> bytes:
    return bytes(cloudpickle.dumps(value))


def _pack_setting(setting: Setting) -> bytes:
    """Pickle a setting with its registry entry, since a worker does not know a script's own id."""
    spec = setting.sample.unwrapped.spec
    registry = {spec.id: gym.registry[spec.id]} if spec and spec.id in gym.registry else {}
    return _pack((setting, registry))


def _play_on_one_thread(setting: Setting, batch: Batch) -> Outcome:
    with threadpool_limits(1):  # a sum split over threads may round differently
        return play_batch(setting, batch)


def _parcel(batch: Batch, modules: dict[str, str]) -> _Parcel:
    keys, factories, seeds = zip(*batch, strict=True)
    return _Parcel(keys, _pack(factories), seeds, modules)


_unpack = functools.lru_cache(4)(pickle.loads)  # a worker meets the same few again and again


def _play_packed(environment: bytes, parcel: _Parcel) -> Outcome:
    try:
        (setting, registry), factories = _unpack(environment), _unpack(parcel.factories)
    except Exception:  # such as a module that this worker lacks
        return Outcome({}, dict.fromkeys(parcel.keys, Failure(traceback.format_exc())))
    check_modules(parcel.modules)
    gym.registry.update(registry)
    batch = list(zip(parcel.keys, factories, parcel.seeds, strict=True))
    played, failed = _play_on_one_thread(setting, batch)
    check_modules(parcel.modules)  # for those that the runs imported
    return Outcome(played, {key: _sendable(failure) for key, failure in failed.items()})


def _sendable(failure: Failure) -> Failure:
    try:
        copy: Failure = pickle.loads(_pack(failure))
    except Exception:  # a user's exception may hold anything
        return Failure(failure.traceback)
    return copy


def _play_held(environment: bytes | None, parcel: _Parcel) -> Outcome:
    _held["environment"] = environment or _held["environment"]
    return _play_packed(_held["environment"], parcel)


def _play_remote(expected: str, environment: bytes, parcel: _Parcel) -> Outcome:
    if installation() != expected:
        raise ValueError(
            "a Dask worker could give other numbers: its cbgym, Python, Gymnasium, NumPy, Numba, "
            "SciPy or scikit-learn differs from this machine's"
        )
    return _play_packed(environment, parcel)
