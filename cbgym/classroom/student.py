"""The grader's side of a student's process.

The process keeps a crash, a loop or a print from harming the grader, and holds neither the
environment nor the teacher's seed. It is no security sandbox: it runs with the grader's rights.
"""

import contextlib
import itertools
import json
import os
import pickle
import site
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import psutil

from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Floats
from cbgym.base.processes import ONE_THREAD

_SERVE = "from cbgym.classroom.worker import serve; serve()"
_NEEDED_TO_START = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_NEEDED_ON_WINDOWS = ("SYSTEMROOT", "PATH")  # Python finds its libraries through them
_MAX_REPLY = 10**7
_TICK = 0.05


class Mistake(AssertionError):
    """Why a check failed, in words for the student."""


class Diagnosis(Mistake):
    """A mistake whose cause is known. Students are pointed to these first."""


class Symptom(Mistake):
    """A poor result, whose cause can only be guessed. The guess is on the second line."""


class OverLimit(Diagnosis):
    """The student's code took too much time or memory, and was stopped."""


def _environment(folder: str) -> dict[str, str]:
    """The grader's environment variables may hold passwords, so a student's are made anew."""
    kept = _NEEDED_TO_START + (_NEEDED_ON_WINDOWS if os.name == "nt" else ())
    return {
        "PATH": os.defpath,
        **{name: os.environ[name] for name in kept if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home())),  # for Matplotlib's font cache
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folder),
        **ONE_THREAD,
        "MPLBACKEND": "Agg",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
    }


class Student:
    """A student's code, in a process of its own.

    Arrays come back as lists. An error in the student's code raises an `AssertionError` whose
    message is meant for them.
    """

    def __init__(self, seconds: float, megabytes: float) -> None:
        self._seconds, self._megabytes = seconds, megabytes
        self._excess = ""
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._process = psutil.Popen(
            [sys.executable, "-P", "-c", _SERVE, self._folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(self._folder.name),
        )
        self.alive = True
        self._family: list[psutil.Process] = [self._process]
        try:
            # This may be a child of the process that was started: on Windows, the Python of a
            # virtual environment is only a launcher. Starting is not on the student's clock.
            self._python = psutil.Process(self.request("begin"))
        except Mistake:
            raise OSError(f"cannot start {sys.executable} for a student's code") from None
        self._find_family()

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """What one of the student's functions returns."""
        return self.request("call", function, args, kwargs)

    def build(
        self, agent: str, observation_space: Any, action_space: Any, /, **kwargs: Any
    ) -> "RemoteAgent":
        """One of the student's agents, with `act`, `update` and `ask(method, *args)`."""
        number = self.request("build", agent, (observation_space, action_space), kwargs)
        return RemoteAgent(self, number, action_space.n)

    def request(self, *request: Any) -> Any:
        """Call a method of the `Worker`."""
        # A space may hold a teacher's feature map, which plain pickle cannot send.
        message = (cloudpickle if request[0] == "build" else pickle).dumps(request)
        try:
            self._process.stdin.write(message)
            self._process.stdin.flush()
            kind, content = json.loads(line := self._process.stdout.readline(_MAX_REPLY))
        except OSError:
            kind, content, line = "stopped", "", b""
        except ValueError:
            kind, content = "stopped", ""
        if kind == "answer":
            return content
        if kind == "error":
            raise Diagnosis(content)
        self.close()
        if self._excess:
            raise OverLimit(self._excess + (f" It was at:{content}" if content else ""))
        if len(line) == _MAX_REPLY:
            raise Mistake("Your code returned over 10 MB, far more than was asked for.")
        raise Mistake("Python itself ended while it ran your code, as after os._exit or a crash.")

    @contextlib.contextmanager
    def limited(self) -> Iterator[None]:
        """Hold the process and its children to the limits while the block runs."""
        done, budget = threading.Event(), self._usage()[0] + self._seconds
        watcher = threading.Thread(target=self._watch, args=[done, budget], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            if self._excess:
                self.close()
        if self._excess:  # it was stopped after its last answer
            raise OverLimit(self._excess)

    def close(self) -> None:
        """End the process, and any that it started."""
        if self.alive:
            self.alive = False
            self._kill()
            with contextlib.suppress(OSError):
                self._process.stdin.close()
            self._process.stdout.close()
            self._process.wait()
            self._folder.cleanup()

    def _find_family(self) -> None:
        with contextlib.suppress(psutil.Error):
            found = self._process.children(recursive=True)
            self._family += [process for process in found if process not in self._family]

    def _kill(self) -> None:
        self._find_family()
        for process in reversed(self._family):
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _usage(self) -> tuple[float, float]:
        """The processor seconds and the megabytes of the process and all of its children."""
        seconds = megabytes = 0.0
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])  # with the children that have ended
                megabytes += process.memory_info().rss / 1e6
        return seconds, megabytes

    def _watch(self, done: threading.Event, budget: float) -> None:
        """Stop the process once it goes over a limit.

        Processor time is counted, so a busy machine costs no marks. A much longer limit on real
        time stops code that sleeps.
        """
        deadline = time.monotonic() + 5 * self._seconds + 10
        for tick in itertools.count(1):
            if done.wait(_TICK):
                return
            if tick % 10 == 0:  # listing the machine's processes is slow
                self._find_family()
            seconds, megabytes = self._usage()
            if megabytes > self._megabytes:
                self._excess = (
                    f"Your code used more than {self._megabytes:g} MB of memory. "
                    "Look for a list or an array that never stops growing."
                )
            elif seconds > budget or time.monotonic() > deadline:
                self._excess = (
                    f"Your code took more than {self._seconds:g} s. Look for an endless loop. "
                    "Keep running totals, instead of adding up all rounds again in each round."
                )
            if self._excess:
                break
        self._find_family()
        budget, deadline = self._usage()[0] + 0.2, time.monotonic() + 10
        with contextlib.suppress(psutil.Error):
            self._python.terminate()  # it then reports the line that it was on, if it can
        while self._usage()[0] < budget and time.monotonic() < deadline and not done.wait(_TICK):
            pass
        self._kill()


class RemoteAgent:
    """An agent in the student's process."""

    def __init__(self, student: Student, number: int, n_arms: int) -> None:
        self._student, self._number, self.n_arms = student, number, int(n_arms)

    def ask(self, method: str, *args: Any) -> Any:
        """What any of the agent's methods returns."""
        return self._student.request("ask", self._number, method, args)

    def update(self, context: Any, arm: int, reward: float) -> None:
        """Tell the agent about a round."""
        self._student.request("update", self._number, _packed(context), arm, reward)

    def act(self, context: Any, after: tuple[Any, int, float] | None = None) -> int:
        """The agent's arm; first it learns from the round in `after`, if there is one."""
        last = after and (_packed(after[0]), *after[1:])
        return self._arm(self._student.request("act", self._number, _packed(context), last))

    def act_until(self, context: Any, arm: int, tries: int) -> None:
        """Call `act` until it plays this arm, or gives up."""
        self._arm(self._student.request("acts", self._number, _packed(context), tries, arm)[-1])

    def shares(self, context: Any, calls: int) -> Floats:
        """Each arm's share of many calls of `act`."""
        arms = self._student.request("acts", self._number, _packed(context), calls, None)
        return np.bincount([self._arm(arm) for arm in arms], minlength=self.n_arms) / calls

    def _arm(self, answer: Any) -> int:
        try:
            return arm_index(answer, self.n_arms)
        except ValueError as error:
            hint = "Is a `return` missing?" if answer is None else "Return the arm's number."
            raise Diagnosis(f"The mistake is in `act`: {str(error)[:200]}. {hint}") from None


def _packed(context: Any) -> bytes:
    """A context as bytes, since pickling an array would take longer than the rest of a round."""
    return np.asarray(context, np.float32).tobytes()
